//! Loads tickets from other helpdesks.
