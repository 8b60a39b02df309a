//! What is particular to Redis. The behaviour suite covers the rest.

mod damage;
mod differential;
mod fast_path;
mod random_steps;
mod server;
