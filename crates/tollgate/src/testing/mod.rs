//! Checks of the crate as a whole. No ordinary build has them.

#[cfg(doctest)]
mod doctests;
#[cfg(fuzzing)]
pub mod fuzzing;
#[cfg(test)]
mod layers;
