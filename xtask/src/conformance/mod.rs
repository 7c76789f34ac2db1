//! `cargo xtask conformance`: checks the simulator and our clients against third-party clients.

mod cloud;
mod python;
mod robot;

use anyhow::Result;

use self::python::Python;

pub(crate) async fn run() -> Result<()> {
    let python = Python::prepare()?;
    python.lint()?;
    cloud::check(&python).await?;
    robot::check(&python).await
}
