//! The values of flags that are a key, or have the form `KEY=…`.

use std::error::Error;

use tollgate::{
    Every, Inputs, NamedRateLimit, NamedSemaphore, Once, Period, RateLimit, Rule, Semaphore, parse,
};

use crate::report::Failure;

/// A rule with its key.
pub type Keyed = (String, Rule);

type Parsed<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// The library checks keys too, but can name only the guard, and not the flag.
pub fn key(text: &str) -> Parsed<String> {
    if text.is_empty() {
        return Err("the key is empty; is a shell variable unset?".into());
    }
    Ok(text.to_owned())
}

pub fn semaphore(text: &str) -> Parsed<Keyed> {
    let Some((key, limit)) = text.rsplit_once('=') else {
        return Ok((key(text)?, Rule::NamedSemaphore(NamedSemaphore::new(text))));
    };
    let semaphore = Semaphore::new(parse::count(limit)?);
    Ok((self::key(key)?, Rule::Semaphore(semaphore)))
}

pub fn period(text: &str) -> Parsed<Keyed> {
    let (key, period) = bare_period(text)?;
    Ok((key, Rule::Period(period)))
}

pub fn bare_period(text: &str) -> Parsed<(String, Period)> {
    let (key, every) = text
        .rsplit_once('=')
        .ok_or("give a key and a period, as in KEY=day")?;
    let period = Period::new(every.parse::<Every>()?);
    Ok((self::key(key)?, period))
}

pub fn once(text: &str) -> Parsed<Keyed> {
    let (key, retain) = text
        .rsplit_once('=')
        .ok_or("give a key and how long to remember its success, as in KEY=30d")?;
    Ok((self::key(key)?, Once::new(parse::duration(retain)?).into()))
}

pub fn rate(text: &str) -> Parsed<Keyed> {
    let Some((key, windows)) = text.rsplit_once('=') else {
        if parse::rates(text).is_ok() {
            return Err("give it a key, as in KEY=5/min".into());
        }
        return Ok((key(text)?, Rule::NamedRateLimit(NamedRateLimit::new(text))));
    };
    let mut windows = parse::rates(windows)?.into_iter();
    let (limit, every) = windows.next().ok_or("give a rate, as in KEY=5/min")?;
    let add = |rate: RateLimit, (limit, every)| rate.and(limit, every);
    let rate = windows.fold(RateLimit::new(limit, every), add);
    Ok((self::key(key)?, Rule::RateLimit(rate)))
}

/// A name holds no `=`, and a value may.
pub fn input(text: &str) -> Parsed<(String, String)> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn collect_inputs(pairs: &[(String, String)]) -> Result<Inputs, Failure> {
    let mut inputs = Inputs::new();
    for (name, value) in pairs {
        if inputs.get(name).is_some() {
            return Err(Failure::usage(format!("the input {name:?} is given twice")));
        }
        inputs = inputs.with(name, value);
    }
    Ok(inputs)
}
