//! Answers as the script writes them with `struct.pack`.
//!
//! A number is a little-endian double, and negative where an optional one is absent. A text ends
//! in NUL, and is empty where absent. A list, or other bytes, begins with its length.

use redis::Value;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::extra_keys::Key;
use crate::base::{Algorithm, Micros, Reason, Text};
use crate::protocol::{
    Answer, Denial, Grant, HolderView, KeyedRule, LatestTerms, Mode, Obstacle, Reading, Reply,
    Shape, Standing, Step, StoredControl, StoredHistory, StoredResult, StoredRun, TicketRef,
    TicketTerms, TicketView, View, WaiterView,
};

/// The replies to the first of `steps`, since the script may leave the rest for another call.
/// `None` if the bytes are not such replies.
pub(super) fn read<'a>(
    bytes: &[u8],
    mut steps: impl Iterator<Item = &'a Step>,
) -> Option<Vec<Reply>> {
    let mut reader = Reader(bytes);
    let now = reader.number()?;
    let mut replies = Vec::with_capacity(steps.size_hint().0);
    while !reader.0.is_empty() {
        replies.push(reader.reply(now, steps.next()?)?);
    }
    Some(replies)
}

/// What the script says when it has stopped for want of keys.
pub(super) struct Wanting {
    /// The answers to the steps before.
    pub bytes: Vec<u8>,
    /// Each key, after that of the record which leads to it.
    pub keys: Vec<(Key, Key)>,
}

impl Wanting {
    pub fn read(value: &Value) -> Option<Wanting> {
        let [Value::BulkString(bytes), Value::Array(keys)] = value.as_sequence()? else {
            return None;
        };
        let pair = |pair: &[Value]| match pair {
            [Value::BulkString(record), Value::BulkString(key)] => {
                Some((record.clone(), key.clone()))
            }
            _ => None,
        };
        Some(Wanting {
            bytes: bytes.clone(),
            keys: keys.chunks(2).map(pair).collect::<Option<_>>()?,
        })
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn reply(&mut self, now: Micros, step: &Step) -> Option<Reply> {
        let answer = self.answer(now, step)?;
        let mut wakes = Vec::new();
        while let Some(call) = self.optional_text()? {
            wakes.push(call);
        }
        Some(Reply { now, answer, wakes })
    }

    /// The fast path's: for each rule in turn, a lock's fence or a rate's readings.
    fn quick_grant(&mut self, at: Micros, rules: &[KeyedRule]) -> Option<Grant> {
        let (mut fences, mut readings) = (Vec::new(), Vec::new());
        for rule in rules {
            if matches!(rule, KeyedRule::Lock(_)) {
                fences.push(self.number()?);
            }
            for _ in rule.windows() {
                readings.push(self.reading()?);
            }
        }
        Some(Grant {
            at,
            fences,
            readings,
        })
    }

    fn answer(&mut self, now: Micros, step: &Step) -> Option<Answer> {
        Some(match (self.byte()?, step) {
            (b'A', _) => Answer::Again,
            (b'W', _) => Answer::WrongBucket,
            (b'C', _) => Answer::Controls(self.list(Self::control)?),
            (b'L', _) => Answer::Late,
            (b'X', _) => Answer::Lost(self.number()?),
            (b'S', _) => Answer::Superseded,
            (b'U', _) => Answer::Upgrade(self.index()?),
            (b'G', _) => Answer::Granted(Grant {
                at: self.number()?,
                fences: self.list(Self::number)?,
                readings: self.list(Self::reading)?,
            }),
            (b'Q', _) => Answer::Granted(self.quick_grant(now, step.rules())?),
            (b'D', _) => Answer::Denied(self.denial()?),
            (b'Y', _) => Answer::Found(true),
            (b'N', _) => Answer::Found(false),
            (b'P', _) => Answer::Watched {
                is_found: self.flag()?,
                revision: self.number()?,
            },
            (b'H', _) => Answer::History(StoredHistory {
                last_success: self.optional_number()?,
                runs: self.list(Self::run)?,
            }),
            (b'R', _) => Answer::Running(self.text()?),
            (b'I', _) => Answer::Issued {
                id: self.number()?,
                number: self.number()?,
            },
            (b'F', _) => Answer::Released(self.number()?),
            (b'E', _) => Answer::Inspected(None),
            (b'V', Step::Inspect { name, .. }) => {
                Answer::Inspected(Some(Box::new(self.view(&name.key)?)))
            }
            _ => return None,
        })
    }

    fn control(&mut self) -> Option<StoredControl> {
        Some(StoredControl {
            id: self.text()?,
            serial: self.number()?,
            since: self.number()?,
            until: self.number()?,
            terms: self.list(Self::byte)?,
        })
    }

    fn run(&mut self) -> Option<StoredRun> {
        Some(StoredRun {
            started_at: self.number()?,
            seen_at: self.number()?,
            alive_until: self.number()?,
            start: self.list(Self::byte)?,
            end: self.list(Self::byte)?,
        })
    }

    fn denial(&mut self) -> Option<Denial> {
        Some(Denial {
            rule: self.index()?,
            obstacle: Obstacle {
                reason: Reason::deserialize(StrDeserializer::<Error>::new(&self.text()?)).ok()?,
                holder: self.optional_text()?,
                window: self.optional_number()?.map(|index| index as usize),
                retry_at: self.optional_number()?,
                look_again_at: self.optional_number()?,
                result: self.result()?,
            },
            readings: self.list(Self::reading)?,
            standing: match self.optional_number()? {
                None => None,
                Some(arrival) => Some(Standing {
                    arrival,
                    lines: self.list(Self::index)?,
                    place: self.optional_number()?,
                }),
            },
        })
    }

    fn view(&mut self, key: &Text) -> Option<View> {
        let whole = self.0;
        Some(View {
            keep_until: self.number()?,
            holder_count: self.number()?,
            holders: self.list(Self::holder)?,
            in_use: self.number()?,
            limit: self.number()?,
            waiter_count: self.number()?,
            waiters: self.list(Self::waiter)?,
            paused_until: self.optional_number()?,
            cool_until: self.optional_number()?,
            usage: self.list(|reader| Some((reader.shape()?, reader.reading()?)))?,
            ticket_count: self.number()?,
            tickets: self.list(|reader| reader.queued_ticket(key))?,
            failures: self.list(|reader| reader.ticket(key))?,
            done_until: self.optional_number()?,
            unserved_since: self.optional_number()?,
            newest: match self.flag()? {
                true => Some((self.request(key)?, self.number()?)),
                false => None,
            },
            digest: {
                let packed = &whole[..whole.len() - self.0.len()];
                sha1_smol::Sha1::from(packed).digest().to_string()
            },
        })
    }

    fn holder(&mut self) -> Option<HolderView> {
        Some(HolderView {
            call: self.text()?,
            label: self.text()?,
            owner: self.text()?,
            since: self.number()?,
            expires: self.number()?,
            weight: self.number()?,
            fence: Some(self.number()?).filter(|fence| *fence > 0),
            shared: self.flag()?,
            revoked: self.flag()?,
        })
    }

    fn waiter(&mut self) -> Option<WaiterView> {
        Some(WaiterView {
            label: self.text()?,
            since: self.number()?,
            blocked: self.flag()?,
        })
    }

    fn shape(&mut self) -> Option<Shape> {
        Some(Shape {
            algorithm: self.one_of([Algorithm::Fixed, Algorithm::Sliding, Algorithm::Paced])?,
            period: self.number()?,
            span: self.number()?,
            limit: self.number()?,
            burst: self.number()?,
        })
    }

    fn reading(&mut self) -> Option<Reading> {
        Some(Reading {
            remaining: self.number()?,
            reset_at: self.number()?,
        })
    }

    fn ticket(&mut self, key: &Text) -> Option<TicketRef> {
        Some(TicketRef {
            key: key.clone(),
            id: self.number()?,
            number: self.number()?,
            terms: TicketTerms {
                poison_pill_timeout: self.number()?,
                ttl: self.number()?,
                mode: self.one_of([Mode::Lenient, Mode::Strict, Mode::Halt])?,
            },
            latest: None,
        })
    }

    fn request(&mut self, key: &Text) -> Option<TicketRef> {
        let (id, number, ttl) = (self.number()?, self.number()?, self.number()?);
        let terms = LatestTerms {
            debounce: self.number()?,
            max_delay: self.optional_number()?,
            stop_older: self.flag()?,
        };
        Some(TicketRef::request(key.clone(), ttl, terms).issued_as(id, number))
    }

    /// As `request.rs` packed it.
    fn result(&mut self) -> Option<StoredResult> {
        let length = u32::from_le_bytes(self.take()?);
        let (packed, rest) = self.0.split_at_checked(length as usize)?;
        self.0 = rest;
        Some(match packed {
            [] => StoredResult::Absent,
            [1, bytes @ ..] => StoredResult::Bytes(bytes.into()),
            _ => StoredResult::TooLarge,
        })
    }

    fn queued_ticket(&mut self, key: &Text) -> Option<TicketView> {
        Some(TicketView {
            ticket: self.ticket(key)?,
            issued_at: self.number()?,
            alive_at: self.number()?,
            failed: self.flag()?,
            holder: match self.flag()? {
                true => Some(self.holder()?),
                false => None,
            },
            paused_until: self.optional_number()?,
        })
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let length = u16::from_le_bytes(self.take()?);
        (0..length).map(|_| item(self)).collect()
    }

    fn text(&mut self) -> Option<Text> {
        let text = std::ffi::CStr::from_bytes_until_nul(self.0).ok()?;
        self.0 = &self.0[text.count_bytes() + 1..];
        Some(text.to_str().ok()?.into())
    }

    fn optional_text(&mut self) -> Option<Option<Text>> {
        Some(Some(self.text()?).filter(|text| !text.is_empty()))
    }

    fn number(&mut self) -> Option<i64> {
        /// Lua cannot count this far, so only a damaged record goes beyond it, and would overflow sums.
        const FURTHEST: i64 = 1 << 56;
        let number = f64::from_le_bytes(self.take()?) as i64;
        Some(number.clamp(-FURTHEST, FURTHEST))
    }

    fn optional_number(&mut self) -> Option<Option<i64>> {
        Some(Some(self.number()?).filter(|number| *number >= 0))
    }

    fn index(&mut self) -> Option<usize> {
        self.number()?.try_into().ok()
    }

    fn one_of<T: Copy>(&mut self, choices: [T; 3]) -> Option<T> {
        choices.get(usize::from(self.byte()?)).copied()
    }

    fn flag(&mut self) -> Option<bool> {
        Some(self.byte()? == 1)
    }

    fn byte(&mut self) -> Option<u8> {
        self.take().map(u8::from_le_bytes)
    }

    fn take<const LENGTH: usize>(&mut self) -> Option<[u8; LENGTH]> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*bytes)
    }
}
