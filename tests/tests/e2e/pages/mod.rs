//! The portal and the console, over plain HTTP. `tests/browser` walks them in Chromium.

mod access;
mod forms;
mod health;
mod markup;
mod pauses;
mod reads;
mod recovery;
mod search;
mod surroundings;

use std::collections::BTreeMap;

use http::Request;
use serde_json::json;
use ulak_tests::{Response, World};

const ORIGIN: &str = "https://api.ulak.example";

/// The path of a fresh link from the API.
pub(crate) async fn link(world: &World, route: &str) -> String {
    world.post(route, json!({})).await.expect(200)["url"].as_str().unwrap().strip_prefix(ORIGIN).unwrap().into()
}

/// Every piece of `html` that stands between `before` and the next quote.
pub(crate) fn quoted(html: &str, before: &str) -> Vec<String> {
    html.split(before).skip(1).map(|rest| unescaped(rest.split('"').next().unwrap())).collect()
}

fn unescaped(text: &str) -> String {
    let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
    entities.iter().fold(text.into(), |text, (entity, plain)| text.replace(entity, plain))
}

#[track_caller]
fn assert_says(page: &str, parts: &[&str]) {
    let main = page.split("<main").nth(1).unwrap();
    parts.iter().for_each(|part| assert!(main.contains(part), "{part} is not in {main}"));
}

/// Where the rows of a list lead.
fn rows(page: &str) -> Vec<String> {
    quoted(page, r#"class="row" href=""#)
}

/// The text of every page of a tenant's portal and of the console.
pub(crate) async fn all_pages(world: &World, tenant: &str) -> Vec<String> {
    let portal = Visitor::of_portal(world, tenant).await.crawl(&format!("/portal/{tenant}")).await;
    portal
        .values()
        .chain(Visitor::of_console(world).await.crawl("/console").await.values())
        .map(Response::text)
        .collect()
}

/// Sends its cookie to every path, as a curious person would and a browser would not.
#[derive(Clone)]
pub(crate) struct Visitor<'a> {
    world: &'a World,
    cookie: String,
    form_token: String,
    language: &'static str,
}

impl<'a> Visitor<'a> {
    pub(crate) fn with_cookie(world: &'a World, cookie: &str) -> Self {
        Self { world, cookie: cookie.into(), form_token: String::new(), language: "en" }
    }

    pub(crate) async fn following(world: &'a World, link: &str) -> Self {
        let entered = Self::with_cookie(world, "").get(link).await;
        assert_eq!(entered.status, 303, "{}", entered.text());
        let mut visitor = Self::with_cookie(world, entered.header("set-cookie").split(';').next().unwrap());
        let home = visitor.get(entered.header("location")).await.text();
        visitor.form_token = quoted(&home, r#"name="form_token" value=""#).remove(0);
        visitor
    }

    pub(crate) async fn of_portal(world: &'a World, tenant: &str) -> Self {
        Self::following(world, &link(world, &format!("/v1/tenants/{tenant}/portal-link")).await).await
    }

    pub(crate) async fn of_console(world: &'a World) -> Self {
        Self::following(world, &link(world, "/v1/console-link").await).await
    }

    pub(crate) async fn get(&self, path: &str) -> Response {
        self.world
            .request(
                Request::get(path)
                    .header("cookie", &self.cookie)
                    .header("accept-language", self.language)
                    .body("".into())
                    .unwrap(),
            )
            .await
    }

    pub(crate) async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        self.post_with(path, fields, &[("origin", ORIGIN), ("sec-fetch-site", "same-origin")]).await
    }

    /// The text of a page that must open.
    pub(crate) async fn read(&self, path: &str) -> String {
        let page = self.get(path).await;
        assert_eq!(page.status, 200, "{path}: {}", page.text());
        page.text()
    }

    /// Sends the form of `html` that goes to `action` as a browser would, with some fields typed over.
    pub(crate) async fn submit(&self, html: &str, action: &str, typed: &[(&str, &str)]) -> Response {
        let form =
            html.split(&format!(r#"method="post" action="{action}""#)).nth(1).unwrap_or_else(|| panic!("{html}"));
        let mut fields = Vec::new();
        for tag in form.split("</form>").next().unwrap().split('<') {
            let attribute = |name| quoted(tag, &format!(r#" {name}=""#)).pop();
            let value = match tag.split(' ').next().unwrap() {
                "input" if !tag.contains("checkbox") || tag.contains(" checked") => attribute("value"),
                "button" => attribute("value"),
                "textarea" => tag.split_once('>').map(|(_, text)| unescaped(text).replace('\n', "\r\n")),
                _ => None,
            };
            fields.extend(attribute("name").zip(value).filter(|(name, _)| typed.iter().all(|(own, _)| own != name)));
        }
        let untouched = fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        self.post(action, &Vec::from_iter(untouched.chain(typed.iter().copied()))).await
    }

    async fn post_with(&self, path: &str, fields: &[(&str, &str)], headers: &[(&str, &str)]) -> Response {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let body = form.append_pair("form_token", &self.form_token).extend_pairs(fields).finish();
        let request = Request::post(path).header("cookie", &self.cookie);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        self.world.request(request.body(body.into()).unwrap()).await
    }

    /// Every page that links lead to from `home`, by its path. Each must open.
    pub(crate) async fn crawl(&self, home: &str) -> BTreeMap<String, Response> {
        let mut pages = BTreeMap::new();
        let mut waiting = vec![home.to_owned()];
        while let Some(path) = waiting.pop() {
            if path.starts_with(home) && !pages.contains_key(&path) {
                let page = self.get(&path).await;
                assert_eq!(page.status, 200, "{path}: {}", page.text());
                waiting.extend(
                    quoted(&page.text(), r#" href=""#).iter().map(|href| href.split('#').next().unwrap().into()),
                );
                pages.insert(path, page);
            }
        }
        pages
    }
}

#[tokio::test(start_paused = true)]
async fn the_console_shows_each_hand_off_and_the_sources_window() {
    let world = World::new().await;
    let url = world.source("shop").await;
    let settings = json!({"routes": [{"event_types": ["other"]}], "tolerance_seconds": 900});
    world.patch("/v1/sources/shop", settings).await.expect(200);
    world.provide(&url, "e", "{}").await.expect(200);
    world.settle().await;
    let path =
        format!("/sources/shop/events/{}", world.list("/v1/sources/shop/events").await[0]["id"].as_str().unwrap());
    world.patch("/v1/sources/shop", json!({"routes": null})).await.expect(200);
    world.post(&format!("/v1{path}/replay"), json!({})).await.expect(202);
    world.settle().await;

    let console = Visitor::of_console(&world).await;
    let page = console.get(&format!("/console{path}")).await.text();
    for part in ["matches none of the source", "Replay 1: Handed to the app", &world.context.config.app_queue] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
    assert!(console.get("/console/sources/shop/settings").await.text().contains("Within 900 seconds"));
}

#[tokio::test(start_paused = true)]
async fn the_console_rechecks_refusals_and_replays_to_one_target() {
    let world = World::new().await;
    let topic = "arn:aws:sns:eu-west-1:123456789012:orders";
    let routes = json!([{"topic_arn": topic, "filter": {"data": {"n": [1]}}, "continue": true}, {}]);
    let source = json!({"name": "shop", "provider": "token", "allowed_ips": ["192.0.2.1"], "routes": routes});
    let url = world.post("/v1/sources", source).await.expect(201)["url"].take();
    world.ingest(url.as_str().unwrap(), &[("webhook-id", "e1")], r#"{"n": 1}"#).await.expect(403);
    world.patch("/v1/sources/shop", json!({"allowed_ips": null})).await.expect(200);

    let console = Visitor::of_console(&world).await;
    assert!(console.get("/console/sources/shop/refusals").await.text().contains(">Recheck<"));
    assert_eq!(console.post("/console/sources/shop/refusals", &[]).await.status, 303);
    world.settle().await;
    let path = quoted(&console.get("/console/sources/shop").await.text(), r#"class="row" href=""#).remove(0);
    let page = console.get(&path).await.text();
    assert!(page.contains("Passed a recheck") && quoted(&page, r#"name="target" value=""#)[0] == topic, "{page}");
    console.post(&format!("{path}/replay"), &[("target", topic)]).await;
    world.settle().await;
    assert_eq!((world.relayed().len(), world.app_messages().len()), (2, 1));
    assert_says(&console.read("/console/sources/shop/routes").await, &[topic, "the URL is the only credential"]);
}

#[tokio::test(start_paused = true)]
async fn a_subscriber_sets_filters_and_credentials_but_no_script() {
    let world = World::new().await;
    let script = "function handler(webhook) { return webhook; }";
    let url = "https://acme.example/hooks";
    let id = world.endpoint("acme", json!({"url": url, "uid": "main", "transform": script})).await["id"].take();
    let (portal, path) =
        (Visitor::of_portal(&world, "acme").await, format!("/portal/acme/endpoints/{}/settings", id.as_str().unwrap()));
    let save = async |url, password, filter| {
        let fields = [
            ("url", url),
            ("channels", "eu, uk"),
            ("filter", filter),
            ("auth.username", "********"),
            ("auth.password", password),
            ("transform", ""),
        ];
        let status = portal.post(&path, &fields).await.status;
        (status, world.get("/v1/tenants/acme/endpoints/main").await.expect(200))
    };
    let auth = json!({"auth": {"type": "basic", "username": "ulak", "password": "hunter2"}});
    world.patch("/v1/tenants/acme/endpoints/main", auth).await.expect(200);
    assert_eq!(save(url, "new", "{").await.0, 422);

    let (status, saved) = save(url, "new", "{\"type\": [\"a\"]}\r\n").await;
    assert_eq!((status, &saved["channels"], &saved["filter"]), (303, &json!(["eu", "uk"]), &json!({"type": ["a"]})));
    assert_eq!((&saved["transform"], &saved["auth"]["type"]), (&json!(script), &json!("basic")));

    // Otherwise whoever has the portal could read them at a server of their own.
    assert_eq!(save("https://elsewhere.example", "********", "").await, (422, saved));
}
