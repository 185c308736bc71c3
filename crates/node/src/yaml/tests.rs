use serde_json::{Value, json};

use super::*;

const LIMITS: Limits = Limits { bytes: 1 << 16, depth: 10, values: 1000, aliased_values: 100 };

fn read(text: &str) -> Result<Value, Problem> {
    Reader::new(text, LIMITS).first().map(|document| document.value).map_err(|error| error.problem)
}

#[test]
fn values_are_read_as_go_reads_them() {
    for (text, wanted) in [
        ("", json!(null)),
        ("[no, 'no', !!str no, On, 0644, 1_000, 1.0, ~]", json!([false, "no", "no", true, 420, 1000, 1, null])),
        ("a: |\n  b", json!({"a": "b"})),
        ("a: 1\n---\n[", json!({"a": 1})),
        ("[&a [&b 1, &c [*b]], *c, *a]", json!([[1, [1]], [1], [1, [1]]])),
        ("[&a 1, &b [*a], &a 2, *b, *a]", json!([1, [1], 2, [1], 2])),
        ("{a: 1, <<: [{a: 2, b: 2}, {b: 3, c: 3}], c: 4}", json!({"a": 2, "b": 2, "c": 4})),
        (&format!("a:\n{}  b: 1", "  # comment\n".repeat(1000)), json!({"a": {"b": 1}})),
    ] {
        assert_eq!(read(text), Ok(wanted), "{text}");
    }
    for text in ["&a [*a]", "*a", "a: b\0c", "{[a]: b}", "<<: 1"] {
        assert!(matches!(read(text), Err(Problem::Syntax(_))), "{text}");
    }
}

#[test]
fn each_limit_stops_the_reader() {
    let nested = |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    for (within, past, problem) in [
        ("#".repeat(1 << 16), "#".repeat((1 << 16) + 1), Problem::TooLarge(1 << 16)),
        (nested(10, ""), nested(11, ""), Problem::TooDeep(10)),
        ("- ".repeat(10), "- ".repeat(30_000), Problem::TooDeep(10)),
        (nested(1, "&a [[]]"), nested(1, &format!("&a [[]], {}", nested(8, "*a"))), Problem::TooDeep(10)),
        (nested(1, &"a,".repeat(999)), nested(1, &"a,".repeat(1000)), Problem::TooManyValues(1000)),
        (
            format!("[&a a, {}]", "*a,".repeat(100)),
            format!("[&a {}, *a]", "a".repeat(6400)),
            Problem::TooManyAliasedValues(100),
        ),
    ] {
        assert!(read(&within).is_ok(), "{problem}");
        assert_eq!(read(&past), Err(problem));
    }
}

#[test]
fn the_limits_hold_for_all_documents_together_and_an_error_is_the_last_item() {
    let text = "--- [&a [a], *a]\n".repeat(60);
    let read: Vec<bool> = Reader::new(&text, LIMITS).documents().map(|document| document.is_ok()).collect();
    assert_eq!(read, [vec![true; 50], vec![false]].concat());
}

#[test]
fn a_repeated_key_is_noted_once_and_goes_with_its_item() {
    let document = Reader::new("items: [&a {b: 1, b: 2}, {c: 1}]\nother: *a", LIMITS).first().unwrap();
    assert_eq!(Vec::from_iter(document.repeated_keys.iter().map(|key| key.start)), [18]);
    assert_eq!(Vec::from_iter(document.into_items("items").iter().map(|item| item.repeated_keys.len())), [1, 0]);
}

#[test]
fn a_merged_key_may_be_written_once() {
    for (text, repeats) in [("{<<: {a: 1}, a: 2}", 0), ("{<<: {a: 1}, a: 2, a: 3}", 1), ("{a: 1, <<: {a: 2}, a: 3}", 1)]
    {
        assert_eq!(Reader::new(text, LIMITS).first().unwrap().repeated_keys.len(), repeats, "{text}");
    }
}

#[test]
fn an_item_that_is_dropped_can_still_be_aliased_and_moves_no_other() {
    let text = "items: [&a {b: 1}, {c: *a}]\nother: [*a]";
    let document = Reader::new(text, LIMITS).filter_items(&|item| item.get("c").is_some()).first().unwrap();
    assert_eq!(document.value, json!({"items": [{"c": {"b": 1}}], "other": [{"b": 1}]}));
    assert_eq!(&text[document.into_items("items")[0].place.value.clone()], "{c: *a}");
}

/// The writer does not read such text back, so this test must.
#[test]
fn every_short_ascii_text_reads_back_as_it_was_written() {
    let pieces = ["", "a", "1", " ", "\n", ":", "#", "-", "'", "\"", "\\", "|", "[", "?", "---", "..."];
    let pairs = Vec::from_iter(pieces.iter().flat_map(|one| pieces.map(|other| format!("{one}{other}"))));
    let singles =
        (' '..='~').map(|one| [format!("{one}"), format!("{one} a"), format!("a{one}"), format!("a\n{one}\n")]);
    let triples =
        pairs.iter().flat_map(|pair| pieces.map(|last| [format!("{pair}{last}"), format!("a{pair}\n{last}")]));
    for text in singles.flatten().chain(triples.flatten()) {
        let value = json!({&text: [text], "z": text});
        let Ok(written) = to_string(&value) else { panic!("{text:?} cannot be written") };
        assert_eq!(serde_yaml::from_str::<Value>(&written).ok().as_ref(), Some(&value), "{written}");
        assert_eq!(Reader::new(&written, LIMITS).first().unwrap().value, value, "{written}");
    }
}
