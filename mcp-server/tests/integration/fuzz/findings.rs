//! What the fuzzer has found, each with its right answer.
