//! The webhook admits the shipped templates and examples with no errors or warnings.

use anyhow::Result;
use ironherd_core::admission::{Request, Verdict, review};
use serde_json::{Value, json};

use super::flavors::FLAVORS;
use super::render::{generate, parse, read};
use super::topology::apply_patches;
use crate::scene::builder;

fn assert_admitted(object: &Value) {
    let mut request = Request::new(object);
    request.hosts = Some(&[]);
    assert_eq!(review(&request), Verdict::default(), "{object}");
}

#[tokio::test]
async fn every_template_is_admitted_and_so_are_its_copies() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in FLAVORS {
        let mut objects = generate(&sandbox, flavor, &[]).await?;
        objects.iter().for_each(assert_admitted);
        if flavor.class.is_some() {
            apply_patches(&sandbox, &mut objects).await?;
        }
        for template in &objects {
            let copied = template["kind"].as_str().and_then(|kind| kind.strip_suffix("Template"));
            assert_admitted(&json!({"kind": copied, "spec": template["spec"]["template"]["spec"]}));
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_examples_are_admitted() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let mut manifests = vec![read("docs/example.yaml")?];
    let page = read("docs/cloud.md")?;
    let blocks = page.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
    manifests.extend(blocks.filter(|block| block.starts_with("apiVersion")).map(String::from));
    assert!(manifests.len() > 1);
    parse(&sandbox, &manifests.join("---\n")).await?.iter().for_each(assert_admitted);
    Ok(())
}
