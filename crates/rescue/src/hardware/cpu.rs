//! The output of `lscpu --json`.

use ironherd_api::hardware::Cpu;
use serde::Deserialize;

pub(super) fn parse(lscpu: &str) -> Cpu {
    let text = |label| field(lscpu, label).unwrap_or_default();
    let count = |label| field(lscpu, label)?.parse::<i64>().ok();
    let product = |each, groups| count(each)?.checked_mul(count(groups)?);

    let mut cpu = Cpu::default();
    cpu.arch = text("Architecture:");
    cpu.model = text("Model name:");
    cpu.threads = count("CPU(s):").unwrap_or_default();
    cpu.cores = product("Core(s) per socket:", "Socket(s):")
        .or_else(|| product("Core(s) per cluster:", "Cluster(s):"))
        .or_else(|| cpu.threads.checked_div(count("Thread(s) per core:")?))
        .unwrap_or_default();
    if let Ok(megahertz) = text("CPU max MHz:").parse::<f64>() {
        cpu.clock_gigahertz = (megahertz.round() / 1000.0).to_string();
    }
    cpu
}

/// Finds the value for `label` without parsing the whole document. Some versions of lscpu nest the
/// entries, and some write an unquoted dash, which is invalid JSON.
fn field(lscpu: &str, label: &str) -> Option<String> {
    let mut entries = lscpu.split('{');
    let entry =
        entries.find(|entry| string_after(entry, r#""field""#).as_deref() == Some(label))?;
    let data = string_after(entry, r#""data""#)?;
    Some(data.trim()).filter(|data| *data != "-").map(str::to_owned)
}

fn string_after(entry: &str, key: &str) -> Option<String> {
    let value = entry.split_once(key)?.1.trim_start().strip_prefix(':')?;
    String::deserialize(&mut serde_json::Deserializer::from_str(value)).ok()
}
