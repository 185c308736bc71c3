//! The expected texts and errors are those of Go 1.26 with sprig 3.3.

use serde_json::json;

use super::{Failure, functions, render};

fn rendered(template: &str) -> Result<String, Failure> {
    let variables = json!({
        "name": "web-1", "count": 3, "million": 1000000, "half": 2.5, "zero": 0, "null": null, "version": "v1.31.2",
        "zones": ["b", "a"], "labels": {"b": "2", "a": "1"}, "builtin": {"cluster": {"name": "prod"}}
    });
    let unknowable = ["builtin.cluster.uid", "builtin.machinePool.bootstrap.configRef.name"];
    render(template, &variables, &unknowable.map(|path| (path.to_owned(), "which is made up")))
}

#[test]
fn gives_the_text_that_go_gives() {
    let cases = [
        (
            "{{ .name }} {{ .count }} {{ .million }} {{ .half }} {{ .zero }} {{ .absent }} {{ .absent.deeper }} {{ .null }}",
            "web-1 3 1e+06 2.5 0 <no value> <no value> <no value>",
        ),
        ("{{ .zones }} {{ .labels }} {{ list .null 1.0 }}", "[b a] map[a:1 b:2] [<nil> 1]"),
        (
            r#"{{ if .zero }}yes{{ else }}no{{ end }} {{ or .zero "x" }} {{ and .zero .null.x }} {{ .zero | default 7 }}"#,
            "no x 0 7",
        ),
        ("{{ with .absent }}a{{ else with .null }}b{{ else with .name }}{{ . }}{{ else }}c{{ end }}!", "web-1!"),
        ("{{ range $key, $value := .labels }}{{ $key }}={{ $value }},{{ end }}", "a=1,b=2,"),
        ("{{ range $at, $zone := .zones }}{{ if eq $at 1 }}{{ break }}{{ end }}{{ $zone }}{{ end }}", "b"),
        ("{{ range int .count }}{{ . }}{{ end }}{{ range .absent }}x{{ else }}none{{ end }}", "012none"),
        ("{ {{- .name -}} } {{- /* }} */ -}} !", "{web-1}!"),
        (r#"{{ define "tag" }}<{{ . }}>{{ end }}{{ template "tag" .name }}"#, "<web-1>"),
        ("{{ $n := .null }}{{ $n.x }}{{ $n = 2 }}{{ $n }}", "<no value>2"),
        (
            r#"{{ eq .count 3.0 }} {{ eq (int .count) 3 }} {{ eq .absent "a" }} {{ lt "a" "b" }} {{ eq .name "x" "web-1" }}"#,
            "true true false true true",
        ),
        (
            r#"{{ printf "%s %d %03d %.1f %v %q" .name .count 7 .half .million .name }} {{ print 1 2 "a" 3 }}"#,
            r#"web-1 %!d(float64=3) 007 2.5 1e+06 "web-1" 1 2a3"#,
        ),
        (
            r#"{{ index .labels "b" }} {{ index .labels "c" }} {{ index .zones 1 }} {{ len .zones }} {{ kindOf .count }}"#,
            "2 <no value> a 2 float64",
        ),
        (
            r#"{{ .name | upper | replace "-" "_" | trimSuffix "1" | quote }} {{ title .name }} {{ squote .absent 1 }}"#,
            r#""WEB_" Web-1 '1'"#,
        ),
        (
            r#"{{ "a\nb" | nindent 2 }}|{{ trunc -3 .name }}|{{ substr 1 99 .name }}|{{ `\d` }}"#,
            "\n  a\n  b|b-1|eb-1|\\d",
        ),
        (r#"{{ (split "-" .name)._1 }} {{ splitList "-" .name | reverse | join "+" }}"#, "1 1+web"),
        (
            r#"{{ keys .labels | sortAlpha | toJson }} {{ hasKey .absent "a" }} {{ dig "labels" "c" "none" . }}"#,
            r#"["a","b"] false none"#,
        ),
        (
            r#"{{ concat .zones (list "b" "") | uniq | compact }} {{ without .zones "a" }} {{ has 3 (list .count) }}"#,
            "[b a] [b] false",
        ),
        (
            r#"{{ omit .labels "a" | toPrettyJson }} {{ dict "n" .million "s" "<" | toJson }} {{ toRawJson "<" }}"#,
            "{\n  \"b\": \"2\"\n} {\"n\":1000000,\"s\":\"\\u003c\"} \"<\"",
        ),
        (
            r#"{{ (fromJson "{\"a\":2000000}").a }} {{ b64enc .name }} {{ b64dec "YQ==" }} {{ sha256sum "" | trunc 8 }}"#,
            "2e+06 d2ViLTE= a e3b0c442",
        ),
        (
            r#"{{ add .million .half }} {{ div 7 2 }} {{ max 1 "12" }} {{ ceil .half }} {{ atoi "x" }} {{ until 2 }}"#,
            "1000002 3 12 3 0 [0 1]",
        ),
        (r#"{{ regexReplaceAll `^(\w+)-(\d)$` .name "${2}.$1" }} {{ regexMatch "^[a-z]+$" .name }}"#, "1.web false"),
        (
            r#"{{ regexFindAll "[a-z]" .name 2 }} {{ regexSplit "-" .name -1 }} {{ regexFind "[0-9]+" .name }}"#,
            "[w e] [web 1] 1",
        ),
        (
            r#"{{ semverCompare ">=1.31" .version }} {{ semverCompare "<=1.31" .version }} {{ (semver .version).Minor }}"#,
            "true true 31",
        ),
        (r#"{{ semverCompare ">1.31" .version }} {{ semverCompare "1.29 - 1.30 || ~1.31.1" .version }}"#, "false true"),
        (r#"{{ semverCompare ">=1.30" "1.31.0-eks-1" }} {{ semverCompare ">=1.30-0" "1.31.0-eks-1" }}"#, "false true"),
        (
            r#"{{ .builtin.cluster.name }} {{ if .builtin.cluster }}{{ index .builtin "cluster" "name" }}{{ end }}"#,
            "prod prod",
        ),
        ("{{ add ($n := 2) $n }} {{ if(.name) }}{{ $ = 1 }}{{ $ | }}{{ end }} {{ .absent.x 1 }}", "4 1 <no value>"),
        ("{{ range add 1 1 }}{{ . }}{{ end }}{{ range -1 }}a{{ else }}b{{ end }}", "01b"),
        ("{{ $z := 0 }}{{ range $z = .zones }}{{ end }}{{ range $z := .zones }}{{ end }}{{ $z }}", "a"),
        (
            "{{ range 2 }}{{ range 0 }}{{ else }}{{ break }}{{ end }}a{{ range 0 }}{{ else }}{{ continue }}{{ end }}b{{ end }}",
            "aa",
        ),
        (r#"{{ define "a" }} {{ end }}{{ block "a" .name }}{{ $ }}{{ end }}{{ define "a" }}{{ end }}"#, "web-1"),
        (r#"{{ if false }}{{ .builtin.cluster.uid }}{{ bcrypt "a" }}{{ end }}"#, ""),
    ];
    for (template, text) in cases {
        assert_eq!(rendered(template).as_deref(), Ok(text), "{template}");
    }
}

#[test]
fn fails_where_go_fails_and_shows_no_value() {
    let cases = [
        "{{ eq .count 3 }}",
        "{{ lt .absent 1 }}",
        "{{ indent .count .name }}",
        "{{ indent (add 1 1) .name }}",
        "{{ upper .absent }}",
        r#"{{ hasKey .null "a" }}"#,
        "{{ .null.x }}",
        "{{ .name.x }}",
        "{{ .name .count }}",
        "{{ index .zones 2 }}",
        "{{ range .count }}{{ end }}",
        "{{ range .name }}{{ end }}",
        "{{ div 1 .zero }}",
        r#"{{ semverCompare ">1" .name }}"#,
        "{{ fail .name }}",
        "{{ if false }}{{ toYaml . }}{{ end }}",
        "{{ now }}",
        "{{ if .name }}",
        "{{ .name",
        "{{ $undefined }}",
        "{{ .node-type }}",
        "{{ .name }}{{ end }}",
        "{{ break }}",
        "{{ nil }}",
        "{{ $undeclared = 1 }}",
        "{{ with .name }}{{ else if .name }}{{ end }}",
        "{{ range $at, $n := 2 }}{{ end }}",
        "{{ range list .null }}{{ .x }}{{ end }}",
        r#"{{ template "absent" }}"#,
        r#"{{ define "a" }}a{{ end }}{{ define "a" }}b{{ end }}"#,
        r#"{{ $n := 1 }}{{ define "a" }}{{ $n }}{{ end }}"#,
        r#"{{ "\d" }}"#,
        "{{ if false }}{{ 1 | 2 }}{{ end }}",
    ];
    for template in cases {
        let outcome = rendered(template);
        assert!(matches!(&outcome, Err(Failure::Error(why)) if !why.contains("web-1")), "{template}: {outcome:?}");
    }
}

fn assert_unknown(template: &str, reason: &str) {
    let outcome = rendered(template);
    assert!(matches!(&outcome, Err(Failure::Unknown(why)) if why.contains(reason)), "{template}: {outcome:?}");
}

#[test]
fn cannot_tell_however_an_unknowable_path_is_reached() {
    for template in [
        "{{ if .builtin.cluster.uid }}{{ end }}",
        "{{ with .builtin }}{{ $c := .cluster }}{{ $c.uid }}{{ end }}",
        "{{ .builtin.cluster }}",
        "{{ toJson .builtin.cluster }}",
        "{{ len .builtin.cluster }}",
        "{{ range .builtin.cluster }}{{ end }}",
        r#"{{ index . "builtin" "cluster" "uid" }}"#,
        r#"{{ hasKey .builtin.cluster "uid" }}"#,
        r#"{{ dig "cluster" "uid" "" .builtin }}"#,
    ] {
        assert_unknown(template, "builtin.cluster.uid, which is made up");
    }
    assert_unknown("{{ if .builtin.machinePool }}{{ end }}", "configRef.name");
}

#[test]
fn cannot_tell_where_go_may_differ() {
    assert_unknown("{{ merge .labels .labels }}", "`merge`");
    assert_unknown("{{ keys .labels }}", "random order");
    assert_unknown(r#"{{ $l := splitList "-" .name }}{{ sortAlpha $l }}{{ $l }}"#, "reorder");
    assert_unknown(
        r#"{{ define "a" }}{{ sortAlpha . }}{{ . }}{{ end }}{{ template "a" toStrings .zones }}"#,
        "reorder",
    );
    assert_unknown("{{ concat list | toJson }}", "nil list");
    assert_unknown("{{ 0644 }}", "number");
    assert_unknown("{{ 89881517473930.62 }}", "15 digits");
    assert_unknown(r#"{{ regexMatch "[a&&b]" .name }}"#, "regular expression");
    assert_unknown(r#"{{ trunc 1 "é" }}"#, "character");
}

#[test]
fn stops_at_its_limits() {
    for template in [
        "{{ range 9999999999 }}{{ end }}",
        "{{ until 9999999999 }}",
        r#"{{ repeat 9999999999 "x" }}"#,
        r#"{{ $s := "x" }}{{ range 99 }}{{ $s = cat $s $s }}{{ end }}"#,
        "{{ $l := 1 }}{{ range 999 }}{{ $l = list $l }}{{ end }}",
        r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#,
        &format!(
            r#"{{{{ define "a" }}}}{{{{ {}1{} }}}}{{{{ template "a" }}}}{{{{ end }}}}{{{{ template "a" }}}}"#,
            "(not ".repeat(28),
            ")".repeat(28)
        ),
        &format!("{{{{ {}1{} }}}}", "(".repeat(5000), ")".repeat(5000)),
        &"{{ if 1 }}".repeat(1000),
        &format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(1000)),
        &"x".repeat(1 << 20),
    ] {
        assert_unknown(template, "limit");
    }
}

#[test]
fn the_manual_lists_the_functions_that_are_evaluated() {
    let page = include_str!("../../../../../docs/clusterclass-templates.md");
    let table: String = page.lines().filter(|line| line.starts_with('|')).collect();
    for name in functions::names() {
        let evaluated = !matches!(functions::call(name, &[]), Err(Failure::Unknown(why)) if why.contains(name));
        assert_eq!(table.contains(&format!("`{name}`")), evaluated, "{name}");
    }
}
