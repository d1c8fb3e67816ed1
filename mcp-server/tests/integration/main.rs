//! Every test here drives the real binary against real PostgreSQL, as the restricted role.

use tickets_testing as support;

mod accounts;
mod allow_list;
mod approvals;
mod arguments;
mod catalog;
mod connect;
mod definitions;
mod design;
mod embedded;
mod entities;
mod export;
mod fuzz;
mod import;
mod import_again;
mod import_csv;
mod import_json;
mod import_mapping;
mod inbox;
mod notifications;
mod oauth;
mod planning;
mod ranking;
mod read_tools;
mod second_wall;
mod seed;
mod semantic;
mod surfaces;
mod threat_model;
mod tickets;
mod transports;
mod webhook_rules;
mod webhooks;
