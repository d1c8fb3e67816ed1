//! Every test here drives the real agent against the real server and PostgreSQL.

mod support;

mod certificates;
mod chat;
mod endpoint;
mod eval;
mod guardrails;
mod hijack;
mod key_file;
mod older_locks;
mod scripted;
mod shown;
mod start;
mod steps;
mod traces;
mod work;
