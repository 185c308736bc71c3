//! Turns a template's tokens into a tree, and refuses what Go refuses before it runs anything.

use std::collections::BTreeMap;

use super::tokens::{self, Piece, Token};
use super::value::Value;
use super::{Outcome, budget, error, functions, unknown, unsupported};

pub struct Template<'a> {
    pub body: Vec<Node<'a>>,
    /// What `define` and `block` have named.
    pub defined: BTreeMap<String, Vec<Node<'a>>>,
}

pub enum Node<'a> {
    Text(&'a str),
    Action(Pipeline<'a>),
    If(Branch<'a>),
    With(Branch<'a>),
    Range(Branch<'a>),
    /// Runs a defined template, with the pipeline's value as its dot.
    Call(String, Option<Pipeline<'a>>),
    Break,
    Continue,
}

pub struct Branch<'a> {
    pub pipeline: Pipeline<'a>,
    pub body: Vec<Node<'a>>,
    pub otherwise: Vec<Node<'a>>,
}

pub struct Pipeline<'a> {
    /// The variables that get its value. Only a `range` may have two.
    pub variables: Vec<&'a str>,
    /// True for `:=`, and false for `=`.
    pub declares: bool,
    /// Each command's first operand, and its arguments.
    pub commands: Vec<(Operand<'a>, Vec<Operand<'a>>)>,
}

pub enum Operand<'a> {
    Constant(Value),
    Nil,
    Function(&'a str),
    /// A value, and the fields that are read from it in turn.
    Path(Root<'a>, Vec<&'a str>),
}

pub enum Root<'a> {
    Dot,
    Variable(&'a str),
    Parentheses(Pipeline<'a>),
}

type Tokens<'t, 'a> = &'t [Token<'a>];

struct Parser<'t, 'a> {
    pieces: std::slice::Iter<'t, Piece<'a>>,
    defined: BTreeMap<String, Vec<Node<'a>>>,
    variables: Vec<&'a str>,
    is_in_range: bool,
    /// `sortAlpha` sorts a `[]string` in place, which shows if the list has a name. These three fields watch for that.
    string_lists: usize,
    names_a_string_list: bool,
    sorts: bool,
}

pub fn parse(text: &str) -> Outcome<Template<'_>> {
    let pieces = tokens::split(text)?;
    let mut parser = Parser {
        pieces: pieces.iter(),
        defined: BTreeMap::new(),
        variables: vec!["$"],
        is_in_range: false,
        string_lists: 0,
        names_a_string_list: false,
        sorts: false,
    };
    let (body, None) = parser.nodes(0)? else { return error("an `end` or an `else` has no block") };
    if parser.sorts && parser.names_a_string_list {
        return unknown("`sortAlpha` may reorder a list that the template uses elsewhere");
    }
    Ok(Template { body, defined: parser.defined })
}

impl<'t, 'a> Parser<'t, 'a> {
    /// Reads as far as an `else` or an `end`, and returns that action too, unless the text ends first.
    fn nodes(&mut self, depth: usize) -> Outcome<(Vec<Node<'a>>, Option<Tokens<'t, 'a>>)> {
        use Token::{Text, Word};
        let mut nodes = Vec::new();
        while let Some(piece) = self.pieces.next() {
            let action = match piece {
                Piece::Action(tokens) => tokens.as_slice(),
                Piece::Text(text) => {
                    nodes.push(Node::Text(text));
                    continue;
                }
            };
            nodes.push(match action {
                [Word("else" | "end"), ..] => return Ok((nodes, Some(action))),
                [Word("define"), Text(name)] if depth == 0 => {
                    self.define(name, depth + 1)?;
                    continue;
                }
                [Word(keyword @ ("if" | "with" | "range")), rest @ ..] => self.branch(keyword, rest, depth + 1)?,
                [Word("template"), Text(name)] => Node::Call(name.clone(), None),
                [Word(keyword @ ("template" | "block")), Text(name), rest @ ..] => {
                    let pipeline = self.pipeline(keyword, rest, 0)?;
                    if *keyword == "block" {
                        self.define(name, depth + 1)?;
                    }
                    Node::Call(name.clone(), Some(pipeline))
                }
                [Word("break")] if self.is_in_range => Node::Break,
                [Word("continue")] if self.is_in_range => Node::Continue,
                _ => Node::Action(self.pipeline("", action, 0)?),
            });
        }
        Ok((nodes, None))
    }

    fn nodes_to_end(&mut self, depth: usize) -> Outcome<Vec<Node<'a>>> {
        match self.nodes(depth)? {
            (nodes, Some([Token::Word("end")])) => Ok(nodes),
            _ => error("a block has no `end`"),
        }
    }

    fn define(&mut self, name: &str, depth: usize) -> Outcome<()> {
        budget::allow_depth(depth)?;
        let outer = (std::mem::replace(&mut self.variables, vec!["$"]), std::mem::take(&mut self.is_in_range));
        let body = self.nodes_to_end(depth)?;
        (self.variables, self.is_in_range) = outer;
        let is_blank =
            |body: &[Node]| body.iter().all(|node| matches!(node, Node::Text(text) if text.trim().is_empty()));
        let earlier = self.defined.entry(name.to_owned()).or_default();
        if is_blank(earlier) {
            *earlier = body;
        } else if !is_blank(&body) {
            return error("a template is defined twice");
        }
        Ok(())
    }

    fn branch(&mut self, keyword: &str, tokens: Tokens<'_, 'a>, depth: usize) -> Outcome<Node<'a>> {
        budget::allow_depth(depth)?;
        let (outer_variables, was_in_range) = (self.variables.len(), self.is_in_range);
        let pipeline = self.pipeline(keyword, tokens, 0)?;
        self.is_in_range |= keyword == "range";
        let (body, ending) = self.nodes(depth)?;
        self.is_in_range = was_in_range;
        let otherwise = match ending {
            Some([Token::Word("end")]) => Vec::new(),
            Some([Token::Word("else")]) => self.nodes_to_end(depth)?,
            Some([Token::Word("else"), Token::Word(next @ ("if" | "with")), rest @ ..]) if *next == keyword => {
                vec![self.branch(keyword, rest, depth + 1)?]
            }
            _ => return error("a block has no `end`, or an `else` that does not fit it"),
        };
        self.variables.truncate(outer_variables);
        let branch = Branch { pipeline, body, otherwise };
        Ok(match keyword {
            "if" => Node::If(branch),
            "with" => Node::With(branch),
            _ => Node::Range(branch),
        })
    }

    /// `keyword` is that of the action whose whole pipeline this is, or empty.
    fn pipeline(&mut self, keyword: &str, tokens: Tokens<'_, 'a>, depth: usize) -> Outcome<Pipeline<'a>> {
        use Token::{Bind, Comma, Pipe, Variable};
        budget::allow_depth(depth)?;
        let (variables, sign, tokens) = match tokens {
            [Variable(name, ""), Bind(sign), rest @ ..] => (vec![*name], *sign, rest),
            [Variable(key, ""), Comma, Variable(item, ""), Bind(sign), rest @ ..] if keyword == "range" => {
                (vec![*key, *item], *sign, rest)
            }
            [Variable(..), Comma, ..] if keyword == "range" => return unsupported("this use of a comma"),
            _ => (Vec::new(), "", tokens),
        };
        self.variables.extend(&variables);
        let earlier_lists = self.string_lists;
        let groups = groups(tokens.strip_suffix(&[Pipe]).unwrap_or(tokens))?;
        let mut commands = Vec::new();
        for command in groups.split(|group| *group == [Pipe]) {
            let Some((first, rest)) = command.split_first() else { return error("a command is missing") };
            let is_plain_value = matches!(first, [Token::Fields(".")]);
            let first = self.operand(first, depth)?;
            if !commands.is_empty() && (is_plain_value || matches!(first, Operand::Constant(_) | Operand::Nil)) {
                return error("a pipeline leads into something that is not a function");
            }
            commands.push((first, rest.iter().map(|group| self.operand(group, depth)).collect::<Outcome<_>>()?));
        }
        let names_its_value = !variables.is_empty() || !matches!(keyword, "" | "if");
        let is_settled = matches!(commands.last(), Some((Operand::Function("sortAlpha" | "join"), _)));
        self.names_a_string_list |= names_its_value && !is_settled && self.string_lists > earlier_lists;
        Ok(Pipeline { variables, declares: sign == ":=", commands })
    }

    fn operand(&mut self, tokens: Tokens<'_, 'a>, depth: usize) -> Outcome<Operand<'a>> {
        let path = |root, fields: &'a str| Operand::Path(root, fields.split('.').filter(|it| !it.is_empty()).collect());
        Ok(match tokens {
            [Token::Text(text)] => Operand::Constant(text.as_str().into()),
            [Token::Number(number)] => Operand::Constant(number.clone()),
            [Token::Word(word @ ("true" | "false"))] => Operand::Constant((*word == "true").into()),
            [Token::Word("nil")] => Operand::Nil,
            [Token::Word(word)] if tokens::KEYWORDS.contains(word) => {
                return error(format!("`{word}` is out of place"));
            }
            [Token::Word(name)] if functions::exists(name) => {
                self.sorts |= *name == "sortAlpha";
                self.string_lists += usize::from(functions::makes_string_list(name));
                Operand::Function(name)
            }
            [Token::Word(name)] => return error(format!("Cluster API has no function `{name}`")),
            [Token::Fields(fields)] => path(Root::Dot, fields),
            [Token::Variable(name, fields)] if self.variables.contains(name) => path(Root::Variable(name), fields),
            [Token::Variable(name, _)] => return error(format!("`{name}` is not defined")),
            [Token::Open, inner @ .., Token::Close(fields)] => {
                path(Root::Parentheses(self.pipeline("", inner, depth + 1)?), fields)
            }
            _ => return error("a comma or an assignment is out of place"),
        })
    }
}

/// Groups tokens so that each is alone, unless it is between parentheses.
fn groups<'t, 'a>(tokens: Tokens<'t, 'a>) -> Outcome<Vec<Tokens<'t, 'a>>> {
    let (mut groups, mut open, mut start) = (Vec::new(), 0_isize, 0);
    for (at, token) in tokens.iter().enumerate() {
        open += isize::from(*token == Token::Open) - isize::from(matches!(token, Token::Close(_)));
        match open {
            ..0 => break,
            0 => groups.push(&tokens[std::mem::replace(&mut start, at + 1)..=at]),
            _ => {}
        }
    }
    if open == 0 { Ok(groups) } else { error("the parentheses of an action do not match") }
}
