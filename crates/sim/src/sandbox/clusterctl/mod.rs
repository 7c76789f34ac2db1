//! The real `clusterctl`, from the folder `CAPI_BIN`.
