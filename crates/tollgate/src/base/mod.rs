//! The small things that every layer uses: time, limits, errors and names. It imports no other.

mod backoff;
mod calendar;
mod clock;
mod error;
pub(crate) mod fork;
mod inline;
pub(crate) mod limits;
mod mutex;
pub mod parse;
mod reason;
mod terms;

pub(crate) use backoff::*;
pub use calendar::*;
pub use clock::*;
pub use error::*;
pub(crate) use inline::*;
pub(crate) use limits::*;
pub(crate) use mutex::*;
pub use reason::*;
pub use terms::*;

/// Implements `Debug` with the named values alone, as for a type that has a password or a function.
macro_rules! debug_fields {
    ($type:ident $(<$input:ident>)?, |$this:pat_param| $($name:ident = $value:expr),*) => {
        impl$(<$input: ?Sized>)? std::fmt::Debug for $type$(<$input>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let ($this, mut fields) = (self, f.debug_struct(stringify!($type)));
                $(fields.field(stringify!($name), &$value);)*
                fields.finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use debug_fields;
