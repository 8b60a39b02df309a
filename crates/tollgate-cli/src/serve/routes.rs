//! Which handler answers which path, and who may ask.

use std::net::IpAddr;

use hyper::body::Incoming;
use hyper::header::{ALLOW, CACHE_CONTROL, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use hyper::{Method, Request, StatusCode};
use metrics::counter;

use super::access::Role::{self, Anyone, Client, Operator};
use super::reply::{Problem, Reply, Response};
use super::request::{self, Caller, json};
use super::room::Visit;
use super::service::Service;
use super::{board, calls, controls, operator, pages, permits, readings, tickets};

#[derive(Clone, Copy)]
enum Route {
    Admit,
    Check,
    Resume,
    Renew,
    Settle,
    Finish,
    Pause,
    CancelPaused,
    Issue,
    Snooze,
    CancelTicket,
    CoolDown,
    Status,
    Controls,
    History,
    Overdue,
    Suspend,
    Unsuspend,
    Override,
    ClearOverride,
    ClearCoolDown,
    Release,
    Skip,
    Reset,
    Health,
    Metrics,
    File(&'static pages::File),
    Board(board::View),
}

impl Route {
    /// A full service still serves its holders, who would otherwise lose their leases or keep others
    /// waiting, and its health checks, or it would be restarted under them.
    fn needs_seat(self) -> bool {
        use Route::{Finish, Health, Pause, Renew, Settle};
        !matches!(self, Renew | Settle | Finish | Pause | Health)
    }
}

const POST: &str = "POST";
const GET: &str = "GET, HEAD";

/// A path, its methods, the role that it needs and its handler.
type RouteRow = (&'static str, &'static str, Role, Route);

const ROUTES: &[RouteRow] = &[
    ("/v1/admit", POST, Client, Route::Admit),
    ("/v1/check", POST, Client, Route::Check),
    ("/v1/renew", POST, Client, Route::Renew),
    ("/v1/settle", POST, Client, Route::Settle),
    ("/v1/finish", POST, Client, Route::Finish),
    ("/v1/pause", POST, Client, Route::Pause),
    ("/v1/resume", POST, Client, Route::Resume),
    ("/v1/paused/cancel", POST, Client, Route::CancelPaused),
    ("/v1/tickets", POST, Client, Route::Issue),
    ("/v1/tickets/snooze", POST, Client, Route::Snooze),
    ("/v1/tickets/cancel", POST, Client, Route::CancelTicket),
    ("/v1/cool-down", POST, Client, Route::CoolDown),
    ("/v1/status", GET, Client, Route::Status),
    ("/v1/controls", GET, Client, Route::Controls),
    ("/v1/history", GET, Client, Route::History),
    ("/v1/overdue", GET, Client, Route::Overdue),
    ("/v1/operator/suspend", POST, Operator, Route::Suspend),
    ("/v1/operator/unsuspend", POST, Operator, Route::Unsuspend),
    ("/v1/operator/override", POST, Operator, Route::Override),
    (
        "/v1/operator/override/clear",
        POST,
        Operator,
        Route::ClearOverride,
    ),
    (
        "/v1/operator/cool-down/clear",
        POST,
        Operator,
        Route::ClearCoolDown,
    ),
    ("/v1/operator/release", POST, Operator, Route::Release),
    ("/v1/operator/skip", POST, Operator, Route::Skip),
    ("/v1/operator/reset", POST, Operator, Route::Reset),
    ("/healthz", GET, Anyone, Route::Health),
    ("/metrics", GET, Client, Route::Metrics),
];

fn find(path: &str) -> Option<RouteRow> {
    let file = || {
        let file = pages::FILES.iter().find(|file| file.path == path)?;
        Some((file.path, GET, Anyone, Route::File(file)))
    };
    let view = || {
        let (path, view) = board::VIEWS.iter().find(|(known, _)| *known == path)?;
        Some((*path, GET, Client, Route::Board(*view)))
    };
    let mut routes = ROUTES.iter().copied();
    routes
        .find(|entry| entry.0 == path)
        .or_else(file)
        .or_else(view)
}

pub async fn respond(
    service: &Service,
    visit: &Visit<'_>,
    from: IpAddr,
    request: Request<Incoming>,
) -> Response {
    let entry = find(request.uri().path());
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let mut response = match entry {
        Some((_, methods, needed, route))
            if (methods == GET && is_read) || methods == request.method() =>
        {
            let reply = handle(service, visit, from, needed, route, request).await;
            if needed == Operator && reply.as_ref().err().is_none_or(Problem::is_changed) {
                service.board.look_again();
            }
            reply.unwrap_or_else(Problem::into_response)
        }
        Some((path, methods, ..)) => {
            let (status, detail) = (
                StatusCode::METHOD_NOT_ALLOWED,
                format!("{path} takes {methods}"),
            );
            let mut response = Problem::new(status, "wrong_method", detail).into_response();
            let methods = HeaderValue::from_static(methods);
            response.headers_mut().insert(ALLOW, methods);
            response
        }
        None => {
            let detail = "there is no such path; /openapi.json lists them";
            Problem::new(StatusCode::NOT_FOUND, "not_found", detail).into_response()
        }
    };
    if is_read {
        let headers = response.headers_mut();
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    // The gate counts what succeeds.
    if !response.status().is_success() {
        let route = entry.map_or("unknown", |(path, ..)| path);
        let status = response.status().as_str().to_owned();
        counter!("tollgate_http_problems_total", "route" => route, "status" => status).increment(1);
    }
    response
}

async fn handle(
    service: &Service,
    visit: &Visit<'_>,
    address: IpAddr,
    needed: Role,
    route: Route,
    request: Request<Incoming>,
) -> Reply {
    let (head, body) = request.into_parts();
    let role = service.access.check(&head.headers, needed)?;
    let body = match head.method {
        Method::POST if matches!(route, Route::Finish) => {
            request::receive(body, request::MAX_FINISH_KIB).await?
        }
        Method::POST => request::receive(body, request::MAX_BODY_KIB).await?,
        _ => Vec::new(),
    };
    visit.mark_busy();
    if route.needs_seat() && !visit.find_seat().await {
        let detail = "every connection that --max-connections allows is in use";
        let status = StatusCode::SERVICE_UNAVAILABLE;
        return Err(Problem::new(status, "overloaded", detail));
    }
    let caller = Caller {
        service,
        role,
        address,
    };
    let (gate, query) = (&service.gate, head.uri.query());
    match route {
        Route::Admit => calls::admit(caller, json(&body)?).await,
        Route::Check => calls::check(caller, json(&body)?).await,
        Route::Resume => calls::resume(caller, json(&body)?).await,
        Route::Renew => permits::renew(caller, json(&body)?).await,
        Route::Settle => permits::settle(caller, json(&body)?).await,
        Route::Finish => permits::finish(caller, json(&body)?).await,
        Route::Pause => permits::pause(caller, json(&body)?).await,
        Route::CancelPaused => permits::cancel_paused(caller, json(&body)?).await,
        Route::Issue => tickets::issue(service, json(&body)?).await,
        Route::Snooze => tickets::snooze(gate, json(&body)?).await,
        Route::CancelTicket => tickets::cancel(gate, json(&body)?).await,
        Route::CoolDown => controls::cool_down(service, json(&body)?).await,
        Route::Status => readings::status(service, query).await,
        Route::Controls => readings::controls(gate, query).await,
        Route::History => readings::history(gate, query).await,
        Route::Overdue => readings::overdue(service, query).await,
        Route::Suspend => controls::suspend(caller, json(&body)?).await,
        Route::Unsuspend => controls::unsuspend(gate, json(&body)?).await,
        Route::Override => controls::set_override(caller, json(&body)?).await,
        Route::ClearOverride => controls::clear_override(gate, json(&body)?).await,
        Route::ClearCoolDown => controls::clear_cool_down(gate, json(&body)?).await,
        Route::Release => operator::release(gate, json(&body)?).await,
        Route::Skip => operator::skip(gate, json(&body)?).await,
        Route::Reset => operator::reset(gate, json(&body)?).await,
        Route::Health => pages::health(gate).await,
        Route::Metrics => Ok(pages::metrics(service).await),
        Route::File(file) => Ok(file.response()),
        Route::Board(view) => board::show(service, view, query).await,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_openapi_document_lists_exactly_the_routes_and_their_tokens() {
        let document: serde_json::Value =
            serde_json::from_str(include_str!("openapi.json")).unwrap();
        let paths = document["paths"].as_object().unwrap();
        assert_eq!(paths.len(), ROUTES.len());
        for (path, methods, role, _) in ROUTES {
            let method = if *methods == GET { "get" } else { "post" };
            let operation = paths[*path].get(method).expect(path);
            let security = operation.get("security").unwrap_or(&document["security"]);
            let needed = match role {
                Anyone => json!([]),
                Client => json!([{ "token": [] }, {}]),
                Operator => json!([{ "operatorToken": [] }, {}]),
            };
            assert_eq!(*security, needed, "{path}");
        }
    }
}
