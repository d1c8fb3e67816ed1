//! XML, one record's element at a time, in bounded memory. It expands no entity that a file defines.

use std::io::{BufReader, Read, Take};

use anyhow::{anyhow, bail, ensure};
use mcp_gate::values::error::quoted;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

const RECORD_BYTES: u64 = 8 << 20;
const RECORD_ELEMENTS: usize = 100_000;
const MAX_NESTING: usize = 64;

/// Names are without their prefix.
#[derive(Default)]
pub struct Element {
    pub name: String,
    attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn child(&self, name: &'static str) -> Option<&Self> {
        self.all(name).next()
    }

    fn of(tag: &BytesStart<'_>) -> quick_xml::Result<Self> {
        let mut element = Self { name: tag.local_name().into_inner().to_owned(), ..Self::default() };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| attribute.value.clone());
            element.attributes.push((attribute.key.local_name().into_inner().to_owned(), value.into_owned()));
        }
        Ok(element)
    }
}

enum Token {
    Start(Element),
    Text(String),
    End,
}

pub struct Xml<R> {
    reader: Reader<BufReader<Take<R>>>,
    buffer: Vec<u8>,
    pub line: u64,
    depth: usize,
}

impl<R: Read> Xml<R> {
    pub fn new(text: R) -> Self {
        let mut reader = Reader::from_reader(BufReader::new(text.take(RECORD_BYTES)));
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().allow_dangling_amp = true;
        Self { reader, buffer: Vec::new(), line: 1, depth: 0 }
    }

    /// The next opening tag, at any depth.
    pub fn next_start(&mut self) -> anyhow::Result<Option<Element>> {
        loop {
            self.reader.get_mut().get_mut().set_limit(RECORD_BYTES);
            match self.token()? {
                Some(Token::Start(element)) => return Ok(Some(element)),
                Some(_) => {}
                None => return Ok(None),
            }
        }
    }

    /// Reads to the end of the element that has just started. Inside one named in `texts`, tags are only formatting.
    pub fn finish(&mut self, element: Element, texts: &[&str]) -> anyhow::Result<Element> {
        let (mut current, mut above, mut formatting, mut count) = (element, Vec::new(), 0, 0);
        while let Some(token) = self.token()? {
            match token {
                Token::Text(text) => current.text.push_str(&text),
                Token::Start(_) if texts.contains(&current.name.as_str()) => formatting += 1,
                Token::Start(child) => {
                    count += 1;
                    ensure!(count <= RECORD_ELEMENTS, "line {}: a record has over {RECORD_ELEMENTS} tags", self.line);
                    above.push(std::mem::replace(&mut current, child));
                }
                Token::End if formatting > 0 => formatting -= 1,
                Token::End => {
                    let Some(parent) = above.pop() else { break };
                    let child = std::mem::replace(&mut current, parent);
                    current.children.push(child);
                }
            }
        }
        Ok(current)
    }

    /// `None` at the end of a whole document.
    fn token(&mut self) -> anyhow::Result<Option<Token>> {
        let line = self.line;
        self.buffer.clear();
        let token = self.reader.read_event_into(&mut self.buffer).and_then(|event| {
            Ok(Some(match event {
                Event::Start(tag) => Token::Start(Element::of(&tag)?),
                Event::End(_) => Token::End,
                Event::Text(text) => Token::Text(text.xml10_content().into_owned()),
                Event::CData(text) => Token::Text(text.xml10_content().into_owned()),
                Event::GeneralRef(name) => Token::Text(match name.resolve_char_ref() {
                    Ok(Some(letter)) => letter.to_string(),
                    _ => resolve_xml_entity(&name).map_or_else(|| format!("&{};", &*name), str::to_owned),
                }),
                Event::Eof => return Ok(None),
                _ => Token::Text(String::new()),
            }))
        });
        self.line += self.buffer.iter().filter(|byte| **byte == b'\n').count() as u64;
        if self.reader.get_ref().get_ref().limit() == 0 {
            bail!("line {line}: a record is over the limit of {} MiB", RECORD_BYTES >> 20);
        }
        let token = token.map_err(|error| match error {
            quick_xml::Error::Encoding(_) => {
                anyhow!("line {line} is not UTF-8 text; name the file's encoding, as in --encoding windows-1252")
            }
            error => anyhow!("line {line} is not valid XML: {}", quoted(&error.to_string())),
        })?;
        match token {
            Some(Token::Start(_)) => self.depth += 1,
            Some(Token::End) => self.depth -= 1,
            None if self.depth > 0 => bail!("the XML is cut short, so tickets may be missing; export it again"),
            _ => {}
        }
        ensure!(self.depth <= MAX_NESTING, "line {line}: the XML is nested over the limit of {MAX_NESTING} levels");
        Ok(token)
    }
}
