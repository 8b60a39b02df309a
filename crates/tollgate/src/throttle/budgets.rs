//! What each actor has been charged in the current window.
//!
//! Actors are spread over shards, each a table under its own lock, so a charge hashes once and
//! takes one lock. Every shard knows its window's minute. The first charge that finds itself outside
//! that window empties all the shards, so the memory goes back even if few actors return.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::{array, mem, thread};

use compact_str::CompactString;
use foldhash::SharedSeed;
use foldhash::fast::SeedableRandomState;
use hashbrown::HashTable;

use super::sync::{Mutex, MutexGuard};

/// Before the first charge. No clock reaches it.
const NO_WINDOW: i64 = i64::MIN;

/// Up to this many actors are freed in about the time that it takes to start a thread.
const FREED_IN_PLACE: usize = 10_000;

pub(super) struct Budgets<const SHARDS: usize> {
    shards: Box<[CacheLine<Mutex<Shard>>; SHARDS]>,
    /// The window's minute. Held while the shards move to another, and taken before any of them.
    window: Mutex<i64>,
    seed: SeedableRandomState,
}

#[repr(align(64))]
struct CacheLine<T>(T);

struct Shard {
    minute: i64,
    accounts: HashTable<Account>,
}

/// 32 bytes, with a name of up to 24 inside them.
struct Account {
    actor: CompactString,
    charged: u64,
}

/// The budget is used up in the window of this minute.
#[derive(Debug)]
pub(super) struct Spent {
    pub(super) minute: i64,
}

impl<const SHARDS: usize> Budgets<SHARDS> {
    pub(super) fn new() -> Self {
        let empty_shard = || Shard {
            minute: NO_WINDOW,
            accounts: HashTable::new(),
        };
        // Actors may choose names to collide. The standard library's keys come from the operating
        // system, while foldhash's own seed comes only from addresses and the time.
        let seed = RandomState::new().hash_one(());
        Self {
            shards: Box::new(array::from_fn(|_| CacheLine(Mutex::new(empty_shard())))),
            window: Mutex::new(NO_WINDOW),
            seed: SeedableRandomState::with_seed(seed, SharedSeed::global_random()),
        }
    }

    #[inline]
    pub(super) fn charge(
        &self,
        actor: &str,
        budget: u64,
        read_minute: impl Fn() -> i64,
    ) -> Result<(), Spent> {
        let hash = self.hash(actor);
        let minute = read_minute();
        let mut shard = self.shard(hash);
        if !covers(shard.minute, minute) {
            drop(shard);
            shard = self.shard_in_new_window(hash, &read_minute);
        }

        match shard.accounts.find_mut(hash, |account| account.is(actor)) {
            Some(account) if account.charged < budget => account.charged += 1,
            None if budget > 0 => self.open_account(&mut shard, hash, actor),
            _ => {
                let minute = shard.minute;
                return Err(Spent { minute });
            }
        }
        Ok(())
    }

    pub(super) fn charged_to(&self, actor: &str, minute: i64) -> u64 {
        let hash = self.hash(actor);
        let shard = self.shard(hash);
        match shard.accounts.find(hash, |account| account.is(actor)) {
            Some(account) if covers(shard.minute, minute) => account.charged,
            _ => 0,
        }
    }

    #[cold]
    fn open_account(&self, shard: &mut Shard, hash: u64, actor: &str) {
        let account = Account {
            actor: actor.into(),
            charged: 1,
        };
        let rehash = |account: &Account| self.hash(&account.actor);
        shard.accounts.insert_unique(hash, account, rehash);
    }

    /// Starts a new window, unless another caller just did, and locks the shard before it can end.
    #[cold]
    fn shard_in_new_window(
        &self,
        hash: u64,
        read_minute: &dyn Fn() -> i64,
    ) -> MutexGuard<'_, Shard> {
        let mut window = self.window.lock();
        // Read again, or a thread that slept on an old reading would look like a clock stepping
        // back, and refill every budget.
        let minute = read_minute();
        if !covers(*window, minute) {
            *window = minute;
            let old_tables = self.shards.iter().map(|shard| {
                let mut shard = shard.0.lock();
                shard.minute = minute;
                mem::take(&mut shard.accounts)
            });
            free(old_tables.collect());
        }
        self.shard(hash)
    }

    #[inline]
    fn hash(&self, actor: &str) -> u64 {
        let mut hasher = self.seed.build_hasher();
        hasher.write(actor.as_bytes());
        hasher.finish()
    }

    #[inline]
    fn shard(&self, hash: u64) -> MutexGuard<'_, Shard> {
        // The table uses the lowest bits of the hash and the highest seven.
        self.shards[(hash >> 32) as usize % SHARDS].0.lock()
    }
}

impl Account {
    #[inline]
    fn is(&self, actor: &str) -> bool {
        self.actor.as_bytes() == actor.as_bytes()
    }
}

/// A window takes the minute just past too, since threads read the clock in any order.
#[inline]
fn covers(window: i64, minute: i64) -> bool {
    minute == window || minute + 1 == window
}

/// Freeing a million actors takes milliseconds, which no caller should wait for.
fn free(tables: Vec<HashTable<Account>>) {
    if tables.iter().map(HashTable::len).sum::<usize>() > FREED_IN_PLACE {
        // If no thread can be started, the closure is dropped here, and the tables with it.
        let _ = thread::Builder::new()
            .name("tollgate-throttle".to_owned())
            .spawn(move || drop(tables));
    }
}
