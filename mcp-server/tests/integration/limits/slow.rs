use std::time::Duration;

use super::*;

#[tokio::test]
async fn a_client_that_stalls_at_any_point_is_cut_off() {
    let helpdesk = Helpdesk::demo().with("TICKETS_CLIENT_TIMEOUT_SECONDS", "1");
    let server = helpdesk.serve();
    let key = helpdesk.key("--agent support");
    let stall = async |sent: &str, answer: &str| {
        let said = until_closed(send_raw(&server, sent).await).await;
        assert_eq!(said.lines().next().unwrap_or_default(), answer, "{sent}");
    };
    let [call, form] = ["/mcp", "/login"].map(|path| post_head(path, &key, "Content-Length: 100") + "{");
    let trickle = async {
        let mut stream = send_raw(&server, &post_head("/mcp", &key, "Transfer-Encoding: chunked")).await;
        for _ in 0..100 {
            if tokio::time::timeout(Duration::from_millis(100), stream.peek(&mut [0])).await.is_ok() {
                return assert_mentions(&until_closed(stream).await, &["408 Request Timeout"]);
            }
            stream.write_all(b"1\r\n \r\n").await.unwrap();
        }
        panic!("a body could trickle for ever");
    };
    tokio::join!(
        stall("", ""),
        stall("POST /mcp HTTP/1.1\r\nHost: loc", ""),
        stall("GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", "HTTP/1.1 200 OK"),
        stall(&call, "HTTP/1.1 408 Request Timeout"),
        stall(&form, "HTTP/1.1 408 Request Timeout"),
        trickle,
    );
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "TCP_USER_TIMEOUT is Linux's")]
async fn a_client_that_never_reads_is_cut_off() {
    let helpdesk = watched_helpdesk().with("TICKETS_CLIENT_TIMEOUT_SECONDS", "1");
    let server = helpdesk.serve();
    let requests = "GET /assets/base.css HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(100);
    let mut stream = send_raw(&server, "").await;
    let asking = async { while stream.write_all(requests.as_bytes()).await.is_ok() {} };
    tokio::time::timeout(Duration::from_secs(60), asking).await.expect("the connection stayed open");
    await_metric(&server, "connections", 0).await;
}

#[tokio::test]
async fn an_oversized_request_is_refused_before_the_rest_is_sent() {
    let helpdesk = Helpdesk::demo();
    let server = helpdesk.serve();
    let key = helpdesk.key("--agent support");
    let endless = |path, bytes| post_head(path, &key, "Transfer-Encoding: chunked") + "ffffff\r\n" + &" ".repeat(bytes);
    for (sent, answer) in [
        (post_head("/mcp", &key, "Content-Length: 4194305"), ["413", "4194304 bytes"]),
        (post_head("/mcp", &key, "Content-Length: 99999999999\r\nExpect: 100-continue"), ["413", "connection: close"]),
        (post_head("/login", "", "Content-Length: 32769"), ["413", "32768 bytes"]),
        (endless("/mcp", 5 << 20), ["413", "4194304 bytes"]),
        (endless("/login", 40 << 10), ["413", "32768 bytes"]),
        (post_head("/mcp", &"k".repeat(33_000), "Content-Length: 0"), ["431", "Too Large"]),
        (post_head("/health", &"k".repeat(40_000), "Content-Length: 0"), ["431", "Too Large"]),
        (post_head("/mcp", &"k".repeat(32_000), "Content-Length: 0\r\nConnection: close"), ["401", "Bearer"]),
        (post_head("/mcp", &"k".repeat(100 << 10), "Content-Length: 0"), ["431", "Too Large"]),
    ] {
        let said = until_closed(send_raw(&server, &sent).await).await;
        assert!(said.starts_with(&format!("HTTP/1.1 {}", answer[0])) && said.contains(answer[1]), "{said}");
    }
}
