//! Where people meet an application: its command line, and the inbox in a browser.

mod app;
mod commands;
pub mod database;
mod findings;
mod process;
pub mod review;
mod settings;
pub mod since;
mod variables;
pub mod web;

pub use app::App;
pub use findings::Findings;
pub use process::{Console, Extension, State};
pub use settings::Settings;
