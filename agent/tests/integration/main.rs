//! Every test here drives the real agent against the real server and PostgreSQL.

mod support;

mod guardrails;
mod hijack;
mod scripted;
mod start;
