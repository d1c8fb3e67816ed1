"""TLS and signing in, for IMAP and SMTP."""

from contextlib import closing

import mailpit
from daemons import Sandbox
from dovecot import PASSWORD, Box, Dovecot
from letters import letter, text_of
from mail_harness import MailCase
from mailpit import Mailpit
from relay import Relay


class Connections(MailCase):
    def trust(self) -> None:
        self.use(SSL_CERT_FILE=str(self.post.authority.root))

    def loop(self, url: str, server: Mailpit, smtp_url: str) -> None:
        """A mail comes in, and its reply leaves only once the server's certificate and our password are right."""
        self.trust()
        self.use(TICKETS_SMTP_URL=smtp_url.format(f"{mailpit.USER}:{mailpit.PASSWORD}@localhost:{server.port}"))
        self.add("--write", url=url)
        [ticket] = self.receive(letter("Printer", "It is on fire."))
        self.answer(ticket, "It ships today")
        # The certificate is for the name localhost, and for no address.
        for wrong in f"{mailpit.USER}:{mailpit.PASSWORD}@127.0.0.1", f"{mailpit.USER}:not-the-secret@localhost":
            self.run_command("sync", TICKETS_SMTP_URL=smtp_url.format(f"{wrong}:{server.port}"), TICKETS_LOG="debug")
            self.assertEqual((self.deliveries(ticket), server.mails()), ({"It ships today": "queued"}, []))
        self.drain()
        self.assertEqual([text_of(mail) for mail in server.mails()], ["It ships today"])
        self.assertNotRegex("".join(self.printed), f"{mailpit.PASSWORD}|not-the-secret")

    def test_tls(self) -> None:
        server = Mailpit(self.enterContext(Sandbox()), ("tls", self.post.authority))
        self.loop(f"imaps://localhost:{self.post.dovecot.tls_port}/INBOX", server, "smtps://{}")

    def test_starttls(self) -> None:
        server = Mailpit(self.enterContext(Sandbox()), ("starttls", self.post.authority))
        self.loop(f"imap://localhost:{self.imap.port}/INBOX?tls=required", server, "smtp://{}?tls=required")
        self.assertIn(b"STARTTLS", self.imap.heard)
        self.assertNotRegex(bytes(self.imap.heard), rb"LOGIN|AUTHENTICATE|INBOX")

    def test_an_unknown_authority_or_another_name_is_refused(self) -> None:
        urls = [f"imaps://{{}}:{self.post.dovecot.tls_port}/INBOX", f"imap://{{}}:{self.imap.port}/INBOX?tls=required"]
        for url in urls:
            self.assertRegex(self.add(url=url.format("localhost"), fails=True), "PEM file in SSL_CERT_FILE")
        self.trust()
        for url in urls:
            self.assertRegex(self.add(url=url.format("127.0.0.1"), fails=True), "for another name")
        self.assertEqual(self.command_json("source", "list"), [])

    def test_a_mail_server_from_an_unknown_authority_is_refused(self) -> None:
        server = Mailpit(self.enterContext(Sandbox()), ("tls", self.post.authority))
        self.use(TICKETS_SMTP_URL=f"smtps://{mailpit.USER}:{mailpit.PASSWORD}@localhost:{server.port}")
        self.assertIn("PEM file in SSL_CERT_FILE", self.connect(fails=True))

    def test_a_server_without_starttls_gets_no_password_and_no_mail(self) -> None:
        self.trust()
        plain = self.enterContext(closing(Relay(Dovecot(self.enterContext(Sandbox())).port)))
        self.assertIn("TLS", self.add(url=f"imap://localhost:{plain.port}/INBOX?tls=required", fails=True))
        self.assertNotRegex(bytes(plain.heard), rb"LOGIN|AUTHENTICATE")

        ticket, _ = self.opened()
        self.answer(ticket, "It ships today")
        self.run_command("sync", TICKETS_SMTP_URL=f"smtp://localhost:{self.smtp.port}?tls=required")
        self.assertEqual((self.deliveries(ticket), self.envelope()), ({"It ships today": "queued"}, set()))

    def test_plain_imap_is_refused_off_loopback_before_connecting(self) -> None:
        # This is no loopback address, yet a connection to it would reach the relay.
        self.assertIn("imaps://", self.add(url=f"imap://0.0.0.0:{self.imap.port}/INBOX", fails=True))
        self.assertEqual(self.imap.connections, 0)

    def test_xoauth2_takes_a_token_that_can_be_replaced(self) -> None:
        self.trust()
        url = f"imaps://localhost:{self.post.dovecot.tls_port}/INBOX?auth=xoauth2"
        tokens = [self.box.token(seconds) for seconds in [3600, -60, 7200]]
        self.secret_file.write_text(tokens[0])
        self.add(url=url)
        self.assertEqual(len(self.receive(letter("Printer", "It is on fire."))), 1)
        self.secret_file.write_text(tokens[1])
        self.box.deliver(bytes(letter("Scanner", "It hums.")))
        self.assertEqual(self.sync(fault=True)["fault"], self.source()["fault"])
        self.secret_file.write_text(tokens[2])
        self.drain()
        self.assertEqual(self.subjects(), ["Printer", "Scanner"])
        kept = self.dump() + "".join(self.printed)
        self.assertEqual([token for token in tokens if token in kept], [])

    def test_adding_a_mailbox_tests_it_and_names_what_is_wrong(self) -> None:
        server = f"imap://127.0.0.1:{self.imap.port}"
        self.secret_file.write_text("not-the-secret")
        self.assertNotIn("not-the-secret", self.connect(fails=True))
        self.secret_file.write_text(PASSWORD)
        self.assertIn("Missing", self.add(url=f"{server}/Missing", fails=True))
        self.assertIn("--address", self.add(address="nobody", fails=True))
        for wrong in "?tls=maybe", "?auth=magic", "?tsl=required":
            self.assertIn("--url", self.add(url=f"{server}/INBOX{wrong}", fails=True))
        in_url = self.add(url=f"imap://me:in-the-url@127.0.0.1:{self.imap.port}/INBOX", fails=True)
        self.assertNotIn("in-the-url", in_url)
        self.use(TICKETS_SMTP_URL="")
        self.assertIn("TICKETS_SMTP_URL", self.connect(fails=True))
        self.assertEqual(self.command_json("source", "list"), [])

        self.assertRegex(self.connect(write=False), "(?i)read-only")
        self.assertEqual(self.run_command("sync", TICKETS_LOG="debug").returncode, 0)
        self.assertNotIn('only "for" the', self.dump())

    def test_another_folder_is_read_alone(self) -> None:
        folder = Box(self.post.dovecot, self.box.user, "Help desk")
        self.add(url=f"imap://127.0.0.1:{self.imap.port}/Help%20desk")
        folder.deliver(bytes(letter("Filed", "For the helpdesk.")))
        self.receive(letter("Private", "In the inbox."))
        self.assertEqual(self.subjects(), ["Filed"])
