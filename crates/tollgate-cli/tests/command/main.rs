//! The `tollgate` binary, driven as a user drives it: real processes, signals and terminals.

mod bad_input;
mod container;
mod controls;
mod file_limit;
mod history;
mod leases;
mod named_semaphores;
mod observing;
mod operator;
mod policy;
mod postgres;
mod postgres_crowds;
mod recipes;
mod redis;
mod rules;
mod sandbox;
mod service;
mod settings;
mod signals;
mod sqlite;
mod sqlite_upkeep;
mod stores;
mod supervision;
mod terminal;
mod unrecorded;
mod warnings;
