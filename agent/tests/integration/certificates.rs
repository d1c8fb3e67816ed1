//! The agent behind a company's own certificate authority.

use crate::support::model::{MockModel, Reply};
use crate::support::tls::{AUTHORITY, behind_tls};
use crate::support::*;

const FILE: &str = "SSL_CERT_FILE";
const ADVICE: &str = "PEM file in SSL_CERT_FILE";

struct Desk {
    stack: Stack,
    key: String,
    model: MockModel,
}

impl Desk {
    fn new() -> Self {
        let (stack, model) = (Stack::demo(), MockModel::replying([Reply::text("Nothing.")]));
        Self { key: stack.helpdesk.key("--agent support"), stack, model }
    }

    fn ask(&self, settings: &[(&str, &str)]) -> Finished {
        let mut ask = self.stack.agent(&self.key, &["ask", "--log", "debug", "What is new?"]);
        Finished::of(ask.envs(self.model.settings()).envs(settings.iter().copied()))
    }
}

#[test]
fn the_model_and_the_server_are_trusted_only_with_their_authority_and_name() {
    let desk = Desk::new();
    let server = format!("{}/mcp", desk.stack.server.url);
    for (setting, url) in [("LLM_BASE_URL", behind_tls(&desk.model.url)), ("TICKETS_MCP_URL", behind_tls(&server))] {
        let asked_before = desk.model.requests().len();
        let refused = desk.ask(&[(setting, &url)]).failure();
        assert_mentions(&refused, &["is not trusted", ADVICE]);
        assert!(!refused.contains("Trying again") && !refused.contains("Waiting"), "{refused}");
        let by_name = url.replace("127.0.0.1", "localhost");
        assert_mentions(&desk.ask(&[(setting, &by_name), (FILE, AUTHORITY)]).failure(), &["for another name"]);
        assert_eq!(desk.model.requests().len(), asked_before);

        assert_eq!(desk.ask(&[(setting, &url), (FILE, AUTHORITY)]).stdout(), "Nothing.\n");
    }
}

#[test]
fn spans_reach_a_receiver_only_with_its_authority() {
    let (desk, receiver) = (Desk::new(), MockModel::replying([Reply::http(200, &[], "")]));
    let url = behind_tls(&receiver.url);
    let endpoint = ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str());
    assert_mentions(&desk.ask(&[endpoint]).err, &["Spans are being lost", ADVICE]);
    assert!(receiver.requests().is_empty());
    desk.ask(&[endpoint, (FILE, AUTHORITY)]).stdout();
    assert_mentions(&receiver.requests()[0].head, &["POST /v1/v1/traces"]);
}

#[test]
fn the_store_and_the_file_both_count_beside_the_public_authorities() {
    let desk = Desk::new();
    let url = behind_tls(&desk.model.url);
    let (model, pem) = (("LLM_BASE_URL", url.as_str()), std::fs::read_to_string(AUTHORITY).unwrap());
    desk.stack.helpdesk.write("store/company.pem", &pem);
    desk.stack.helpdesk.write("bare/.keep", "");
    desk.stack.helpdesk.write("notepad.pem", format!("\u{feff}{}", pem.replace('\n', "\r\n")));
    // How many are built in, and how many are this machine's.
    let counts = |asked: &Finished| {
        let line = asked.err.split("Trusting").nth(1).unwrap().lines().next().unwrap();
        Vec::from_iter(line.split(' ').filter_map(|word| word.parse::<usize>().ok()))
    };

    let bare = counts(&desk.ask(&[model, ("SSL_CERT_DIR", "bare")]));
    assert!(bare[0] > 50 && bare[1] == 0, "{bare:?}");
    for (store, file) in [("store", ""), ("store", "missing.pem"), ("bare", "notepad.pem"), ("store", AUTHORITY)] {
        let asked = desk.ask(&[model, ("SSL_CERT_DIR", store), (FILE, file)]);
        assert_eq!(counts(&asked), [bare[0], 1]);
        assert_eq!(asked.err.contains("SSL_CERT_FILE is ignored"), file == "missing.pem", "{}", asked.err);
        assert_eq!(asked.stdout(), "Nothing.\n");
    }
    if cfg!(target_os = "linux") {
        let system = counts(&desk.ask(&[model]))[1];
        assert_eq!(counts(&desk.ask(&[model, (FILE, AUTHORITY)]))[1], system + 1);
    }
}

#[test]
fn authorities_are_read_once_and_only_for_tls() {
    let desk = Desk::new();
    desk.stack.helpdesk.write("key.txt", "not a certificate");
    let plain = desk.ask(&[(FILE, "key.txt")]);
    assert!(plain.success && !plain.err.contains(FILE) && !plain.err.contains("Trusting"), "{}", plain.err);

    desk.stack.helpdesk.write("store/company.pem", std::fs::read(AUTHORITY).unwrap());
    let (model, server) = (behind_tls(&desk.model.url), behind_tls(&format!("{}/mcp", desk.stack.server.url)));
    let both = desk.ask(&[
        (FILE, "key.txt"),
        ("SSL_CERT_DIR", "store"),
        ("LLM_BASE_URL", &model),
        ("TICKETS_MCP_URL", &server),
    ]);
    assert!(both.success && both.err.matches("it has no line -----BEGIN").count() == 1, "{}", both.err);
}
