//! The reference in docs/reference/cli.md, written from the parser.

use clap::{Arg, Command, CommandFactory};

use super::Cli;

const MARKER: &str = "<!-- The rest is generated: ULAK_UPDATE_DOCS=1 cargo test --workspace -->\n";

fn row(arg: &Arg) -> Option<String> {
    let mut meaning = arg.get_help()?.to_string();
    if arg.get_action().takes_values() {
        let choices: Vec<_> = arg.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
        if !choices.is_empty() && arg.get_value_names().is_none_or(|names| names[0] != "BOOL") {
            meaning += &format!(": {}", choices.join(", "));
        }
        if let [default] = arg.get_default_values() {
            meaning += &format!(" [default: {}]", default.display());
        }
    }
    Some(format!("| `{arg}` | {} |\n", escaped(&meaning)))
}

/// Text for a cell of a Markdown table. Between backticks a star needs no escape, and the backslash would show.
fn escaped(text: &str) -> String {
    let parts = text.split('`').enumerate();
    let parts = parts.map(|(at, part)| if at % 2 == 0 { part.replace('*', r"\*") } else { part.into() });
    Vec::from_iter(parts).join("`").replace('|', r"\|")
}

fn table<'a>(args: impl Iterator<Item = &'a Arg>) -> String {
    let rows: String = args.filter_map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| Argument | Meaning |\n|---|---|\n{rows}") }
}

/// Many commands share these, and the page explains them once.
fn is_shared(arg: &Arg) -> bool {
    arg.is_global_set() || ["help", "limit", "all", "cursor", "yes"].contains(&arg.get_id().as_str())
}

fn describe(command: &mut Command, page: &mut String) {
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    if command.get_bin_name().is_some_and(|name| name.split(' ').count() == 2) {
        *page += &format!("\n### {}\n", command.get_name());
    }
    if command.has_subcommands() {
        *page += &format!("\n{about}.\n");
        command.get_subcommands_mut().filter(|it| it.get_name() != "help").for_each(|it| describe(it, page));
    } else {
        let usage = command.render_usage().to_string();
        *page += &format!("\n`{}`: {about}.\n", usage.trim_start_matches("Usage: "));
        *page += &table(command.get_arguments().filter(|arg| !is_shared(arg)));
    }
}

#[test]
fn the_committed_reference_is_current() {
    let mut cli = Cli::command();
    cli.build();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/cli.md");
    let committed = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let mut page = format!("{}{MARKER}", committed.split_once(MARKER).unwrap().0);
    page += &table(cli.get_arguments().filter(|arg| arg.is_global_set()));
    cli.get_subcommands_mut().filter(|it| it.get_name() != "help").for_each(|it| describe(it, &mut page));
    if std::env::var_os("ULAK_UPDATE_DOCS").is_some() {
        return std::fs::write(path, page).unwrap();
    }
    assert!(committed == page, "docs/reference/cli.md is stale: run `ULAK_UPDATE_DOCS=1 cargo test --workspace`");
}
