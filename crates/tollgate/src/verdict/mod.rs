//! What a gate tells its callers.

mod error;
mod json;
mod objection;
mod outcome;
pub mod status;
mod window;

pub use error::Error;
pub use objection::Objection;
pub use outcome::*;
pub use window::Window;
