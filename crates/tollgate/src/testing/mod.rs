//! Checks of the crate as a whole. No ordinary build has them.

#[cfg(any(fuzzing, all(test, feature = "redis")))]
pub(crate) mod answers;
#[cfg(doctest)]
mod doctests;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(test)]
mod layers;
