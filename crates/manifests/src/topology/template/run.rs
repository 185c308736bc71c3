//! Runs a parsed template, with Go's rules for scopes, missing values and loops.

use super::parse::{Branch, Node, Operand, Pipeline, Root, Template};
use super::value::Value;
use super::{Failure, Outcome, budget, error, format, functions, unsupported};

/// How a run of nodes has ended.
#[derive(PartialEq)]
enum Flow {
    Done,
    Break,
    Continue,
}

struct Run<'a> {
    template: &'a Template<'a>,
    output: String,
    /// The innermost is the last.
    variables: Vec<(&'a str, Value)>,
    open_calls: usize,
}

pub fn run<'a>(template: &'a Template<'a>, data: &Value) -> Outcome<String> {
    let mut run = Run { template, output: String::new(), variables: Vec::new(), open_calls: 0 };
    run.body(&template.body, data)?;
    Ok(run.output)
}

impl<'a> Run<'a> {
    /// The body of a template sees none of its caller's variables.
    fn body(&mut self, nodes: &'a [Node], dot: &Value) -> Outcome<()> {
        budget::allow_depth(self.open_calls)?;
        let outer = std::mem::replace(&mut self.variables, vec![("$", dot.paid_for()?.clone())]);
        self.open_calls += 1;
        self.nodes(nodes, dot)?;
        self.open_calls -= 1;
        self.variables = outer;
        Ok(())
    }

    fn nodes(&mut self, nodes: &'a [Node], dot: &Value) -> Outcome<Flow> {
        for node in nodes {
            let flow = self.node(node, dot)?;
            budget::allow_text(self.output.len())?;
            if flow != Flow::Done {
                return Ok(flow);
            }
        }
        Ok(Flow::Done)
    }

    fn node(&mut self, node: &'a Node, dot: &Value) -> Outcome<Flow> {
        match node {
            Node::Text(text) => self.output += text,
            Node::Action(pipeline) => match self.pipeline(pipeline, dot)? {
                _ if !pipeline.variables.is_empty() => {}
                Value::Missing => self.output += "<no value>",
                value => self.output += &format::text(&value)?,
            },
            Node::If(branch) | Node::With(branch) | Node::Range(branch) => {
                let outer_variables = self.variables.len();
                let value = self.pipeline(&branch.pipeline, dot)?;
                let flow = match node {
                    Node::Range(_) => self.range(branch, value, dot),
                    _ if !value.is_true() => self.nodes(&branch.otherwise, dot),
                    Node::With(_) => self.nodes(&branch.body, &value),
                    _ => self.nodes(&branch.body, dot),
                };
                self.variables.truncate(outer_variables);
                return flow;
            }
            Node::Call(name, pipeline) => {
                let Some(body) = self.template.defined.get(name) else {
                    return error("a template is called but not defined");
                };
                let dot = pipeline.as_ref().map_or(Ok(Value::Missing), |pipeline| self.pipeline(pipeline, dot))?;
                self.body(body, &dot)?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::Done)
    }

    fn range(&mut self, branch: &'a Branch, subject: Value, dot: &Value) -> Outcome<Flow> {
        let Pipeline { variables, declares, .. } = &branch.pipeline;
        let is_empty = !subject.is_true() || matches!(subject, Value::Int(..0) | Value::Int64(..0));
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match subject {
            Value::Missing => Box::new(std::iter::empty()),
            Value::Int(count) if variables.len() < 2 => Box::new((0..count).map(|at| (Value::Missing, Value::Int(at)))),
            Value::Int64(count) if variables.len() < 2 => {
                Box::new((0..count).map(|at| (Value::Missing, Value::Int64(at))))
            }
            Value::List(items) => Box::new((0..).map(Value::Int).zip(items)),
            Value::Map(map) => {
                map.values().try_for_each(|item| item.known().map(drop))?;
                Box::new(map.into_iter().map(|(key, item)| (key.into(), item)))
            }
            _ => return error(format!("`range` cannot go over {}", subject.plain()?.type_name())),
        };
        if is_empty {
            // In Go, a `break` in the `else` ends only this range, and a `continue` is that of the range around it.
            let flow = self.nodes(&branch.otherwise, dot)?;
            return Ok(if flow == Flow::Break { Flow::Done } else { flow });
        }
        let own_variables = self.variables.len();
        for (key, item) in entries {
            budget::spend(budget::VALUE_BYTES)?;
            let values = [&key, &item].into_iter().skip(2 - variables.len());
            variables.iter().zip(values).try_for_each(|(name, value)| self.bind(name, *declares, value))?;
            let flow = self.nodes(&branch.body, &item)?;
            self.variables.truncate(own_variables);
            if flow == Flow::Break {
                break;
            }
        }
        Ok(Flow::Done)
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline, dot: &Value) -> Outcome<Value> {
        let mut piped = None;
        for (first, arguments) in &pipeline.commands {
            let value = match first {
                Operand::Nil => return error("`nil` is not a command"),
                _ => self.operand(first, arguments, piped, dot)?,
            };
            piped = Some(if value.is_nil() { Value::Missing } else { value });
        }
        let value = piped.unwrap_or(Value::Missing);
        pipeline.variables.iter().try_for_each(|name| self.bind(name, pipeline.declares, &value))?;
        Ok(value)
    }

    fn bind(&mut self, name: &'a str, declares: bool, value: &Value) -> Outcome<()> {
        let value = value.paid_for()?.clone();
        if declares {
            self.variables.push((name, value));
        } else {
            *self.variable(name)? = value;
        }
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Outcome<&mut Value> {
        let found = self.variables.iter_mut().rfind(|(known, _)| *known == name);
        found.map_or_else(|| error(format!("`{name}` is not defined")), |(_, value)| Ok(value))
    }

    /// `piped` is the value of the command before, which becomes the last argument.
    fn operand(
        &mut self,
        operand: &'a Operand,
        arguments: &'a [Operand],
        piped: Option<Value>,
        dot: &Value,
    ) -> Outcome<Value> {
        let has_arguments = !arguments.is_empty() || piped.is_some();
        match operand {
            Operand::Function(name) => self.call(name, arguments, piped, dot),
            Operand::Path(root, fields) if !has_arguments || !fields.is_empty() => match root {
                Root::Dot => read(dot, fields, has_arguments),
                Root::Variable(name) => read(self.variable(name)?, fields, has_arguments),
                Root::Parentheses(inner) => read(&self.pipeline(inner, dot)?, fields, has_arguments),
            },
            Operand::Constant(value) if !has_arguments => value.paid_for().cloned(),
            Operand::Nil => Ok(Value::Missing),
            _ => error("the template gives arguments to something that is not a function"),
        }
    }

    fn call(&mut self, name: &str, arguments: &'a [Operand], piped: Option<Value>, dot: &Value) -> Outcome<Value> {
        // Go converts a constant such as 2.0 to an int parameter, but no other float.
        if functions::takes_int(name) && arguments.iter().any(|it| matches!(it, Operand::Constant(Value::Float(_)))) {
            return unsupported("a fraction or an exponent where an int is expected");
        }
        let mut values = Vec::new();
        for argument in arguments {
            let value = self.operand(argument, &[], None, dot)?;
            if name == if value.is_true() { "or" } else { "and" } {
                return Ok(value);
            }
            values.push(value);
        }
        values.extend(piped);
        match functions::call(name, &values) {
            Ok(value) => value.known()?.paid_for().cloned(),
            Err(Failure::Error(message)) => error(format!("`{name}`: {message}")),
            unknown => unknown,
        }
    }
}

/// `has_arguments` says that the template takes the last field for a method.
fn read(mut value: &Value, fields: &[&str], has_arguments: bool) -> Outcome<Value> {
    for (at, field) in fields.iter().enumerate() {
        let is_called = has_arguments && at + 1 == fields.len();
        value = match value.known()? {
            Value::Missing => value,
            Value::Map(_) if is_called => {
                return error("the template gives arguments to a field, which is not a function");
            }
            Value::Map(map) => map.get(*field).unwrap_or(&Value::Missing),
            Value::Record(map) => match map.get(*field) {
                Some(item) if !is_called => item,
                _ => return unsupported("this field or method of the result of `split` or `semver`"),
            },
            _ => return error("the template reads a field of something that is not a map"),
        };
    }
    value.known()?.paid_for().cloned()
}
