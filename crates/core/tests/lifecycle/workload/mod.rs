//! The duty inside a workload cluster, stepped on a [`bench`] of its own.
//!
//! `openssl req` made the files in `requests/`, from keys that were thrown away.

mod approval;
mod bench;
mod contact;
mod credentials;
mod pkcs10;
