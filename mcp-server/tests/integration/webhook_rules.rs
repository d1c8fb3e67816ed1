//! The outbox's pure functions. Nothing here opens a connection or resolves a name.

use tickets_mcp::outbox::signature;
use tickets_mcp::outbox::target::Networks;

use crate::support::*;

#[track_caller]
fn assert_judged(allow: &str, addresses: &str, permitted: bool) {
    let networks: Networks = allow.parse().unwrap();
    for address in addresses.split_whitespace() {
        assert_eq!(networks.permit(address.parse().unwrap()), permitted, "{address}");
    }
}

#[test]
fn only_public_addresses_are_permitted() {
    let refused = "0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.0.1
        168.63.129.16 169.254.0.1 169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1
        192.168.1.1 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
        :: ::1 fe80::1 fec0::1 fc00::1 fd00:ec2::254 ff02::1 100::1 2001:db8::1 3fff::1
        ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1
        2002:7f00:1:: 2001:0:1::1 2600::5efe:10.0.0.1";
    assert_judged("", refused, false);
    let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
        2600::1 2001:200::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1";
    assert_judged("", public, true);
}

#[test]
fn the_setting_opens_just_the_networks_it_lists() {
    let allow = "10.1.0.0/16, 127.0.0.1,fd00::/64,";
    assert_judged(allow, "10.1.255.1 127.0.0.1 ::ffff:10.1.0.1 fd00::5 11.0.0.1", true);
    assert_judged(allow, "10.2.0.1 127.0.0.2 ::1 fd00:0:0:1::5 169.254.0.1", false);
    for wrong in ["true", "intranet.example", "10.0.0.0/33"] {
        assert_mentions(&wrong.parse::<Networks>().unwrap_err(), &[wrong, "10.1.0.0/16"]);
    }
}

#[test]
fn a_url_is_judged_by_the_address_it_means() {
    let check = |url: &str| Networks::default().check_url(url);
    for host in ["127.0.0.1", "127.1", "2130706433", "0x7f.1", "0177.0.0.1", "１２７.0.0.1", "[::1]", "[::ffff:7f00:1]"]
    {
        assert_mentions(&check(&format!("http://{host}/hook")).unwrap_err(), &["TICKETS_WEBHOOK_ALLOW"]);
    }
    for url in ["", "a.invalid/hook", "ftp://a.invalid", "file:///hook", "https://"] {
        assert_mentions(&check(url).unwrap_err(), &["http or https"]);
    }
    assert_mentions(&check("https://me:pw@a.invalid").unwrap_err(), &["password"]);
    assert_eq!(check(" HTTPS://Bücher.invalid/a b ").unwrap().as_str(), "https://xn--bcher-kva.invalid/a%20b");
}

#[test]
fn a_signature_matches_one_computed_with_pythons_hmac() {
    for secret in ["a secret of 24 letters..", "whsec_YSBzZWNyZXQgb2YgMjQgbGV0dGVycy4u"] {
        let signed = signature::sign(&signature::key_of(secret).unwrap(), "one", 1_700_000_000, r#"{"a":1}"#);
        assert_eq!(signed, "v1,fhvQD7NOmkJUc9jWYCpknvOG7gbDOWxVf2e5AXOQXOA=");
    }
}
