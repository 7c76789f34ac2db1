//! Runs kubectl against a cluster, and reads its JSON output.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

#[derive(Clone)]
pub(super) struct Kubectl {
    pub(super) program: PathBuf,
    pub(super) kubeconfig: PathBuf,
    pub(super) namespace: &'static str,
}

impl Kubectl {
    pub(super) fn within(&self, namespace: &'static str) -> Self {
        Self { namespace, ..self.clone() }
    }

    pub(super) async fn run(&self, args: &[&str]) -> Result<String> {
        self.feed(args, "").await
    }

    /// The objects of a kind, or of several with commas between them.
    pub(super) async fn list(&self, kinds: &str) -> Result<Vec<Value>> {
        self.items(&["get", kinds, "--output=json"]).await
    }

    /// The objects of the list that a command prints.
    pub(super) async fn items(&self, args: &[&str]) -> Result<Vec<Value>> {
        let mut list: Value = serde_json::from_str(&self.run(args).await?)?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    pub(super) async fn get(&self, kind: &str, name: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(&["get", kind, name, "--output=json"]).await?)?)
    }

    pub(super) async fn apply(&self, objects: &[Value]) -> Result<()> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.feed(&["apply", "--filename=-"], &list.to_string()).await.map(drop)
    }

    async fn feed(&self, args: &[&str], input: &str) -> Result<String> {
        let mut kubectl = Command::new(&self.program);
        kubectl.env_clear().env("KUBECONFIG", &self.kubeconfig);
        kubectl.env("KUBECACHEDIR", self.kubeconfig.with_extension("cache"));
        kubectl.arg("--request-timeout=1m");
        // With --namespace, kubectl refuses objects of other namespaces, so omit it for the
        // default.
        if self.namespace != "default" {
            kubectl.args(["--namespace", self.namespace]);
        }
        output(kubectl.args(args), input).await
    }
}

/// Runs a command with `input` on standard input. Returns its output, or fails with its errors.
pub(super) async fn output(command: &mut Command, input: &str) -> Result<String> {
    let path = PathBuf::from(command.as_std().get_program());
    let name = path.file_name().unwrap_or_default().display();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().with_context(|| format!("cannot start {name}"))?;
    let mut stdin = child.stdin.take().context("the input is not a pipe")?;
    // Ignore write errors: a command that exits early reports its own error.
    let feeding = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let output = tokio::join!(feeding, child.wait_with_output()).1?;
    ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// The text at a JSON pointer. Empty if there is none.
pub(super) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The list at a JSON pointer. Empty if there is none.
pub(super) fn entries<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub(super) fn name(object: &Value) -> &str {
    text(object, "/metadata/name")
}

/// Returns the condition if it is true, and otherwise fails with its reason and message.
pub(super) fn ensure_true<'a>(object: &'a Value, type_: &str) -> Result<&'a Value> {
    let subject = format!("{} {}", text(object, "/kind"), name(object));
    let condition = entries(object, "/status/conditions").iter().find(|it| it["type"] == type_);
    let condition = condition.with_context(|| format!("{subject} has no condition {type_}"))?;
    let message = Vec::from_iter(text(condition, "/message").split_whitespace()).join(" ");
    let reason = text(condition, "/reason");
    ensure!(condition["status"] == "True", "{subject} is not {type_}: {reason} {message}");
    Ok(condition)
}
