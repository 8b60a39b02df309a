//! What is particular to Redis. The behaviour suite covers the rest.

mod differential;
mod random_steps;
mod short_cut;
