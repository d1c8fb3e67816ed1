//! Errors in the shapes and words of each endpoint.

use super::*;

fn from_gemini(status: u16, message: &str, details: Value) -> Value {
    json!([{ "error": { "code": status, "message": message, "details": details } }])
}

fn through_openrouter(status: u16, body: &Value) -> Value {
    let metadata = json!({ "raw": body.to_string(), "provider_name": "Google AI Studio" });
    json!({ "error": { "code": status, "message": "Provider returned error", "metadata": metadata } })
}

fn over_quota(quota: &str, delay: &str) -> Value {
    let details = json!([
        { "@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{ "quotaId": quota }] },
        { "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay },
    ]);
    from_gemini(429, "You exceeded your current quota.", details)
}

#[test]
fn a_400_gets_the_advice_that_fits_its_cause() {
    let (key, size, tools) = ("Check LLM_API_KEY", "Lower --max-history-bytes", "can call tools");
    let saying = |message: &str| json!({ "error": { "message": message, "type": "BadRequestError", "code": 400 } });
    let reason = json!([{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID" }]);
    let too_many = "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).";
    let desk = Desk::new();
    for (body, way_out) in [
        (from_gemini(400, "Please pass a valid API key", Value::Null), key),
        (from_gemini(400, "Clave no válida", reason), key),
        (from_gemini(400, "Missing or invalid Authorization header.", Value::Null), key),
        (json!({ "code": "Client specified an invalid argument", "error": "Incorrect API key provided" }), key),
        (from_gemini(400, too_many, Value::Null), size),
        (through_openrouter(400, &from_gemini(400, too_many, Value::Null)), size),
        (saying("This model's maximum context length is 8192 tokens. However, you requested 9000 tokens"), size),
        (
            json!({ "object": "error", "message": "The input (9 tokens) is longer than the model's context length" }),
            size,
        ),
        (saying("prompt is too long: 213462 tokens > 200000 maximum"), size),
        (saying("\"auto\" tool choice requires --enable-auto-tool-choice"), tools),
        (saying(&format!("{} a customer wrote: invalid API key", "Bad message. ".repeat(40))), tools),
    ] {
        let (asked, requests) = desk.ask([Reply::http(400, &[], &body)]);
        assert_mentions(&asked.failure(), &[way_out]);
        assert_eq!(requests.len(), 1, "{body}");
    }
}

#[test]
fn geminis_retry_delay_is_waited_out_within_the_runs_limits() {
    let desk = Desk::new();
    let a_minutes = |delay| over_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier", delay);
    for (body, millis) in [(a_minutes("1s"), 2000), (through_openrouter(429, &a_minutes("0.9s")), 900)] {
        let (asked, requests) = desk.ask([Reply::http(429, &[], body), Reply::text("At last.")]);
        assert_eq!(asked.stdout(), "At last.\n");
        assert!(requests[1].at - requests[0].at >= Duration::from_millis(millis));
    }
    for (body, seconds, cause) in [
        (a_minutes("37s"), "30", "asks for a wait of 38 s"),
        (a_minutes("3600s"), "9000", "asks for a wait of 3601 s"),
        (over_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", "1s"), "180", "day's quota is used up"),
    ] {
        let model = MockModel::replying([Reply::http(429, &[], body)]);
        let (asked, requests) = desk.ask_of(model, &[("TICKETS_AGENT_MAX_SECONDS", seconds)]);
        assert_mentions(&asked.failure(), &[cause]);
        assert_eq!(requests.len(), 1);
    }
}
