//! The API reference, from the schemas of the CRDs.

use anyhow::{Context, Result};
use serde_json::Value;

const INTRODUCTION: &str = "\
# API reference

All kinds are namespaced, and have the `apiVersion` `infrastructure.cluster.x-k8s.io/v1beta1`.
`[]` in a path stands for each item of a list. A required field is required only where its parent is
given. [Conditions](conditions.md) has the types and reasons of `status.conditions`.
";

/// The schema keywords that the reference shows, with their labels.
const REMARKS: [(&str, &str); 9] = [
    ("enum", "One of"),
    ("default", "Default:"),
    ("minimum", "Minimum:"),
    ("maximum", "Maximum:"),
    ("minLength", "Minimum length:"),
    ("maxLength", "Maximum length:"),
    ("minItems", "Minimum items:"),
    ("maxItems", "Maximum items:"),
    ("pattern", "Pattern:"),
];

/// An object with at least this many fields is listed once, and linked to where it recurs.
const FIELDS_WORTH_A_LINK: usize = 5;

/// The page for these CRDs, in Markdown.
pub(crate) fn render(crds: &[Value]) -> Result<String> {
    let mut index = String::from("\n| Kind | Short names |\n|---|---|\n");
    let mut tables = Tables::default();
    for crd in crds {
        let names = &crd["spec"]["names"];
        let kind = names["kind"].as_str().context("a CRD has no kind")?;
        index += &format!("| {} | {} |\n", link(kind), code(&names["shortNames"]));
        tables.add_kind(kind, &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    }
    Ok([INTRODUCTION, &index, &tables.text].concat())
}

#[derive(Default)]
struct Tables<'a> {
    text: String,
    /// The fields of each large object so far, and where they are listed.
    listed: Vec<(&'a Value, String)>,
}

impl<'a> Tables<'a> {
    fn add_kind(&mut self, kind: &str, schema: &'a Value) {
        self.text += &format!("\n## {kind}\n\n{}\n\n", description(schema));
        self.text += "| Field | Type | Meaning |\n|---|---|---|\n";
        self.add_fields(kind, "", schema);
    }

    fn add_fields(&mut self, kind: &str, prefix: &str, parent: &'a Value) {
        for (name, schema) in parent["properties"].as_object().into_iter().flatten() {
            let path = format!("{prefix}{name}");
            let (item, brackets) = schema.get("items").map_or((schema, ""), |item| (item, "[]"));
            let fields = &item["properties"];
            let earlier = self.listed.iter().find(|(listed, _)| *listed == fields);
            let earlier = earlier.map(|(_, place)| format!("Its fields are those of {place}."));

            let required = items(&parent["required"]).iter().any(|it| it == name);
            let mut meaning = vec![description(schema)];
            meaning.extend(required.then(|| "Required.".into()));
            meaning.extend(remarks(schema));
            meaning.extend(schema.get("items").into_iter().flat_map(remarks));
            meaning.extend(earlier.clone());
            let meaning = meaning.join(" ").trim().replace('|', "\\|");
            self.text += &format!("| `{path}` | {} | {meaning} |\n", type_name(schema));

            if earlier.is_none() {
                if fields.as_object().is_some_and(|it| it.len() >= FIELDS_WORTH_A_LINK) {
                    self.listed.push((fields, format!("`{path}` in {}", link(kind))));
                }
                self.add_fields(kind, &format!("{path}{brackets}."), item);
            }
        }
    }
}

fn type_name(schema: &Value) -> String {
    match (schema.get("items"), &schema["additionalProperties"]) {
        (Some(item), _) => format!("list of {}", type_name(item)),
        (_, value @ Value::Object(_)) => format!("map of {}", type_name(value)),
        _ if schema["format"] == "date-time" => "time".into(),
        _ if schema["x-kubernetes-int-or-string"] == true => "integer or string".into(),
        _ => schema["type"].as_str().unwrap_or("any").into(),
    }
}

/// A schema's description on one line, with `<` escaped outside code so that it is not read as
/// HTML.
fn description(schema: &Value) -> String {
    let words: Vec<_> = schema["description"].as_str().unwrap_or("").split_whitespace().collect();
    let line = words.join(" ");
    let pieces = line.split('`').enumerate();
    let escape = |(n, piece): (usize, &str)| piece.replace('<', ["\\<", "<"][n % 2]);
    pieces.map(escape).collect::<Vec<_>>().join("`")
}

fn remarks(schema: &Value) -> impl Iterator<Item = String> {
    let keywords = REMARKS
        .iter()
        .map(|(keyword, label)| (label, code(&schema[keyword])))
        .filter(|(_, values)| !values.is_empty())
        .map(|(label, values)| format!("{label} {values}."));
    let rules = items(&schema["x-kubernetes-validations"]).iter();
    keywords.chain(rules.filter_map(|rule| Some(format!("Rule: {}.", rule["message"].as_str()?))))
}

fn code(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Array(values) => {
            values.iter().filter(|it| !it.is_null()).map(code).collect::<Vec<_>>().join(", ")
        }
        Value::String(text) if !text.is_empty() => format!("`{text}`"),
        // Bounds are floats in a schema.
        Value::Number(number) => format!("`{}`", number.to_string().trim_end_matches(".0")),
        other => format!("`{other}`"),
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn link(kind: &str) -> String {
    format!("[{kind}](#{})", kind.to_lowercase())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rows(fields: Value) -> Vec<String> {
        let schema = json!({"openAPIV3Schema": {"properties": fields, "required": ["disks"]}});
        let crd = json!({"spec": {"names": {"kind": "Host"}, "versions": [{"schema": schema}]}});
        let page = render(&[crd]).unwrap();
        page.lines().filter(|line| line.starts_with("| `")).map(String::from).collect()
    }

    #[test]
    fn a_field_is_one_row_with_its_rules() {
        let disk = json!({"type": "object", "properties": {
            "bus": {"type": "string", "enum": ["nvme", "", null], "pattern": "a|b"},
            "size": {"type": "integer", "minimum": 10.0, "description": "<n> or\n`<n>G`."},
        }});
        assert_eq!(
            rows(json!({"disks": {"type": "array", "items": disk}})),
            [
                "| `disks` | list of object | Required. |",
                r#"| `disks[].bus` | string | One of `nvme`, `""`. Pattern: `a\|b`. |"#,
                r"| `disks[].size` | integer | \<n> or `<n>G`. Minimum: `10`. |",
            ]
        );
    }

    #[test]
    fn a_large_object_is_listed_once() {
        let large = json!({"properties": {"a": {}, "b": {}, "c": {}, "d": {}, "e": {}}});
        let rows = rows(json!({"one": large, "two": large}));
        assert_eq!(
            rows[6..],
            ["| `two` | any | Its fields are those of `one` in [Host](#host). |"]
        );
    }
}
