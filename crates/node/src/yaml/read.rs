//! Reads YAML 1.1 into JSON values, as Kubernetes' Go library does. A general loader would read YAML 1.2.
//!
//! The parser takes linear time and does not recurse. Each value is counted against [`Limits`] as it is built, so the
//! time and memory that a text costs are bounded whatever it holds.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, StrInput};
use serde_json::Value;

use super::Document;
use super::builder::Builder;

/// What one text may cost, over all its documents. A key counts as a value.
#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    /// Lists and maps inside each other. Values are dropped and compared recursively, so this must stay small.
    pub depth: usize,
    /// The values that are written out in the text.
    pub values: usize,
    /// The values that aliases add.
    pub aliased_values: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct ReadError {
    pub offset: usize,
    pub problem: Problem,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The message may quote the text, so it must not be shown for a Secret.
    #[error("{0}")]
    Syntax(String),
    #[error("the text is larger than the size limit of {0} bytes")]
    TooLarge(usize),
    #[error("the nesting is deeper than the limit of {0}")]
    TooDeep(usize),
    #[error("the text passes the limit of {0} values")]
    TooManyValues(usize),
    #[error("alias expansion passes the limit of {0} values")]
    TooManyAliasedValues(usize),
}

impl ReadError {
    pub fn syntax(offset: usize, message: impl Into<String>) -> ReadError {
        ReadError { offset, problem: Problem::Syntax(message.into()) }
    }

    /// Whether a limit stopped the reader, so that the text may well be valid.
    pub fn is_limit(&self) -> bool {
        !matches!(self.problem, Problem::Syntax(_))
    }
}

/// The parser's events, for a caller that must also see the values that a later key replaces.
pub fn events(text: &str) -> Parser<'_, StrInput<'_>> {
    Parser::new_from_str_with_options(text, options())
}

fn options() -> Options {
    // If the parser reports comments, it refuses a long run of them after a key.
    granit_parser::options! { emit_comments: false }
}

type ScalarHook<'a> = dyn Fn(&mut Cow<str>, ScalarStyle, Range<usize>) -> Result<(), ReadError> + 'a;
pub(super) type ItemFilter<'a> = dyn Fn(&Value) -> bool + 'a;

/// Reads the documents of a text one at a time.
pub struct Reader<'a> {
    text: &'a str,
    limits: Limits,
    options: Options,
    on_scalar: Option<&'a ScalarHook<'a>>,
    keeps_item: &'a ItemFilter<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(text: &'a str, limits: Limits) -> Reader<'a> {
        Reader { text, limits, options: options(), on_scalar: None, keeps_item: &|_| true }
    }

    /// `hook` may change or refuse the text of each scalar, before that is given a type.
    pub fn on_scalar(self, hook: &'a ScalarHook<'a>) -> Reader<'a> {
        Reader { on_scalar: Some(hook), ..self }
    }

    /// Drops each of a document's `items` that `keeps_item` rejects as soon as it is read, so that it takes no memory.
    pub fn filter_items(self, keeps_item: &'a ItemFilter<'a>) -> Reader<'a> {
        Reader { keeps_item, ..self }
    }

    /// Reads as a program reads its config file: nothing after the first document, and with no line break added to a
    /// block scalar that ends the text. An empty text gives null.
    pub fn first(mut self) -> Result<Document, ReadError> {
        self.options.block_scalar_eof_without_line_feed = true;
        self.documents().next().unwrap_or_else(|| Ok(Document::default()))
    }

    /// Reads as kubectl reads a manifest. An empty document gives null, and nothing follows an error.
    pub fn documents(self) -> impl Iterator<Item = Result<Document, ReadError>> {
        let mut parser = Parser::new_from_str_with_options(self.text, self.options.clone());
        let mut builder = Builder::new(self.limits, self.keeps_item);
        let (mut refusal, mut has_failed) = (self.refusal(), false);
        std::iter::from_fn(move || {
            if has_failed {
                return None;
            }
            let next = refusal.take().map_or_else(|| self.next_document(&mut parser, &mut builder), Err);
            has_failed = next.is_err();
            next.transpose()
        })
    }

    fn refusal(&self) -> Option<ReadError> {
        if self.text.len() > self.limits.bytes {
            return Some(ReadError { offset: 0, problem: Problem::TooLarge(self.limits.bytes) });
        }
        // The parser would take it for the end of the text.
        self.text.find('\0').map(|offset| ReadError::syntax(offset, "YAML allows no NUL byte"))
    }

    fn next_document(
        &self,
        parser: &mut Parser<'a, StrInput<'a>>,
        builder: &mut Builder,
    ) -> Result<Option<Document>, ReadError> {
        for event in parser {
            let (mut event, span) = event.map_err(|error| {
                let problem = match error.kind() {
                    ErrorKind::RecursionLimitExceeded => Problem::TooDeep(self.limits.depth),
                    kind => Problem::Syntax(kind.to_string()),
                };
                ReadError { offset: error.marker().byte_offset().unwrap_or_default(), problem }
            })?;
            if let (Event::Scalar(text, style, ..), Some(hook)) = (&mut event, self.on_scalar) {
                hook(text, *style, span.byte_range().unwrap_or_default())?;
            }
            if let Some(document) = builder.take(event, span)? {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }
}
