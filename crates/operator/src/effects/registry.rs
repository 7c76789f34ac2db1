//! Resolves an `oci://` image to the URL of its first layer, which the server then downloads.

use std::time::Duration;

use base64::prelude::*;
use ironherd_api::Redacted;
use ironherd_api::remote::{Download, Url};
use ironherd_core::effect::{Fault, Outcome, Reply};
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use sha2::{Digest, Sha256};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 4 << 20;
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json";

/// Looks up the image's first layer. `credentials` is a token, `user:password` to exchange for a
/// token, or empty.
pub(super) async fn resolve(image: &Url, credentials: &Redacted<String>) -> Outcome {
    let (repository, reference) = locate(image.as_str())
        .ok_or_else(|| refused("image.url must read oci://<registry>/<repository>:<tag>"))?;
    let client = Client::builder().timeout(TIMEOUT).build().map_err(unreachable)?;
    let manifest = |token: &Option<String>| {
        let request = client.get(format!("{repository}/manifests/{reference}"));
        send(token.iter().fold(request.header(ACCEPT, MANIFESTS), RequestBuilder::bearer_auth))
    };

    let credentials = credentials.expose();
    let login = credentials.split_once(':');
    let is_token = login.is_none() && !credentials.is_empty();
    let mut token = is_token.then(|| BASE64_STANDARD.encode(credentials));
    let mut response = manifest(&token).await?;
    if response.status() == StatusCode::UNAUTHORIZED && !is_token {
        let request = token_request(&client, &response)
            .ok_or_else(|| refused("the registry asks for a login that is not supported"))?;
        let request =
            login.into_iter().fold(request, |it, (user, word)| it.basic_auth(user, Some(word)));
        let reply = json(&body(send(request).await?).await?)?;
        token = reply["token"].as_str().or(reply["access_token"].as_str()).map(String::from);
        response = manifest(&token).await?;
    }

    let manifest = body(response).await?;
    let pinned = reference.strip_prefix("sha256:");
    if pinned
        .is_some_and(|digest| !digest.eq_ignore_ascii_case(&hex::encode(Sha256::digest(&manifest))))
    {
        return Err(refused("the registry's manifest does not have the digest in the image's URL"));
    }
    let manifest = json(&manifest)?;
    let digest = manifest["layers"][0]["digest"].as_str().and_then(|it| it.strip_prefix("sha256:"));
    let digest = digest.filter(|hex| hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit()));
    let layer = digest.and_then(|digest| {
        let url = format!("{repository}/blobs/sha256:{digest}").parse().ok()?;
        Some(Download::new(url, Some(digest.parse().ok()?)))
    });
    let mut layer = layer.ok_or_else(|| refused("the image's manifest has no layer"))?;
    layer.token = token.map(Redacted::new);
    Ok(Reply::Download(layer))
}

/// Splits an `oci://` reference into the repository's URL and the tag or digest.
fn locate(image: &str) -> Option<(String, &str)> {
    let (registry, path) = image.strip_prefix("oci://")?.split_once('/')?;
    let (name, digest) = path.split_once('@').map_or((path, None), |(name, it)| (name, Some(it)));
    let (repository, tag) = name.split_once(':').unwrap_or((name, "latest"));
    let reference = digest.unwrap_or(tag);
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-:".contains(c))
    };
    // Like container tools, use plain HTTP only for a registry on localhost.
    let is_local = matches!(registry.split(':').next(), Some("localhost" | "127.0.0.1"));
    let scheme = if is_local { "http" } else { "https" };
    let is_sound = repository.split('/').chain([registry, reference]).all(is_name);
    is_sound.then(|| (format!("{scheme}://{registry}/v2/{repository}"), reference))
}

/// Builds the token request from a challenge such as
/// `Bearer realm="https://…/token",service="…",scope="…"`.
fn token_request(client: &Client, refusal: &Response) -> Option<RequestBuilder> {
    let challenge =
        refusal.headers().get(WWW_AUTHENTICATE)?.to_str().ok()?.strip_prefix("Bearer ")?;
    let field =
        |name: &str| Some(challenge.split_once(&format!("{name}=\""))?.1.split_once('"')?.0);
    let query = ["service", "scope"].into_iter().filter_map(|name| Some((name, field(name)?)));
    let url = reqwest::Url::parse_with_params(field("realm")?, query).ok()?;
    (url.scheme() == refusal.url().scheme()).then(|| client.get(url))
}

async fn send(request: RequestBuilder) -> Result<Response, Fault> {
    request.send().await.map_err(unreachable)
}

async fn body(mut response: Response) -> Result<Vec<u8>, Fault> {
    let status = response.status();
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        return Err(Fault::Unavailable(format!("the registry answers {status}")));
    } else if !status.is_success() {
        return Err(refused(&format!(
            "the registry answers {status}; check image.url and OCI_REGISTRY_AUTH_TOKEN"
        )));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(refused("the registry's reply is over 4 MiB"));
        }
    }
    Ok(body)
}

fn json(body: &[u8]) -> Result<Value, Fault> {
    serde_json::from_slice(body).map_err(|_| refused("the registry's reply is not JSON"))
}

fn refused(why: &str) -> Fault {
    Fault::Refused(why.into())
}

fn unreachable(_: reqwest::Error) -> Fault {
    Fault::Unavailable("the registry does not answer".into())
}

#[cfg(test)]
mod tests {
    use axum::http::{HeaderMap, header::AUTHORIZATION};
    use axum::response::IntoResponse;
    use axum::routing::get;
    use axum::{Json, Router};
    use serde_json::json;

    use super::*;

    /// Starts a registry that exchanges `user:password` for the token `dG9rZW4=`, which is `token`
    /// in base64.
    async fn start_registry() -> String {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let challenge =
            format!(r#"Bearer realm="http://{address}/token",scope="repository:a/b:pull""#);
        let shows =
            |headers: &HeaderMap, login| headers.get(AUTHORIZATION).is_some_and(|it| it == login);
        let manifest = async move |headers: HeaderMap| match shows(&headers, "Bearer dG9rZW4=") {
            true => {
                Json(json!({"layers": [{"digest": format!("sha256:{:064}", 7)}]})).into_response()
            }
            false => (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge)]).into_response(),
        };
        let token =
            async move |headers: HeaderMap| match shows(&headers, "Basic dXNlcjpwYXNzd29yZA==") {
                true => Json(json!({"token": "dG9rZW4="})).into_response(),
                false => StatusCode::UNAUTHORIZED.into_response(),
            };
        let routes = Router::new()
            .route("/v2/a/b/manifests/{any}", get(manifest))
            .route("/token", get(token));
        tokio::spawn(axum::serve(listener, routes).into_future());
        address
    }

    #[tokio::test]
    async fn a_login_or_a_token_leads_to_the_first_layer() {
        let registry = start_registry().await;
        let image = format!("oci://{registry}/a/b:v1").parse().unwrap();
        let resolve =
            async |credentials: &str| resolve(&image, &Redacted::new(credentials.into())).await;

        let url = format!("http://{registry}/v2/a/b/blobs/sha256:{:064}", 7).parse().unwrap();
        let mut layer = Download::new(url, Some(format!("{:064}", 7).parse().unwrap()));
        layer.token = Some(Redacted::new("dG9rZW4=".into()));
        for credentials in ["user:password", "token"] {
            assert_eq!(resolve(credentials).await, Ok(Reply::Download(layer.clone())));
        }
        for credentials in ["user:typo", "typo", ""] {
            assert!(matches!(resolve(credentials).await, Err(Fault::Refused(_))), "{credentials}");
        }
    }

    #[tokio::test]
    async fn a_manifest_must_have_the_digest_that_it_was_asked_for_by() {
        let registry = start_registry().await;
        let manifest = json!({"layers": [{"digest": format!("sha256:{:064}", 7)}]}).to_string();
        for (content, is_accepted) in [(manifest.as_str(), true), ("another", false)] {
            let image =
                format!("oci://{registry}/a/b@sha256:{}", hex::encode(Sha256::digest(content)));
            let outcome = resolve(&image.parse().unwrap(), &Redacted::new("token".into())).await;
            assert_eq!(outcome.is_ok(), is_accepted, "{outcome:?}");
        }
    }

    #[test]
    fn a_digest_overrules_a_tag() {
        for (end, reference) in [("", "latest"), (":v1", "v1"), (":v1@sha256:0f", "sha256:0f")] {
            let found = Some(("https://example.com/v2/a/b".into(), reference));
            assert_eq!(locate(&format!("oci://example.com/a/b{end}")), found);
        }
    }

    #[test]
    fn a_reference_is_never_part_of_another_path() {
        let found = Some(("https://example.com:5000/v2/a/b".into(), "sha256:0f"));
        assert_eq!(locate("oci://example.com:5000/a/b@sha256:0f"), found);
        for image in [
            "oci://example.com",
            "oci://example.com/../a:v1",
            "oci://example.com/a:v1?b",
            "oci://u@example.com/a",
        ] {
            assert_eq!(locate(image), None, "{image}");
        }
    }
}
