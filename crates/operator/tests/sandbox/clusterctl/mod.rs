//! What only Cluster API's real programs can show. These tests need `CAPI_BIN`.
