//! Names for a statement's arguments, from the way in which the source spells them.

use racelog::schema::MAX_NAME_BYTES;

/// A name for each of `count` arguments, which is empty unless the argument is a plain variable,
/// member or getter. In `source`, a comma follows each.
pub fn in_source(source: &[u8], count: usize) -> Vec<String> {
    let names: Vec<_> = split(&String::from_utf8_lossy(source)).into_iter().map(name_of).collect();
    // The comma in `max<int, 2>()` cannot be told from that in `a < b, c > (d)`.
    if names.len() == count { names } else { vec![String::new(); count] }
}

fn split(source: &str) -> Vec<&str> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 0, 0);
    let (mut quote, mut bytes) = (None, source.bytes().enumerate());
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => _ = bytes.next(),
            (Some(open), _) => quote = quote.filter(|_| byte != open),
            // That of 1'000 opens nothing.
            (None, b'\'') if source[..at].ends_with(|it: char| it.is_ascii_hexdigit()) => {}
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth -= 1,
            (None, b',') if depth == 0 => {
                arguments.push(&source[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    arguments
}

fn name_of(expression: &str) -> String {
    let path = without_cast(expression.trim()).trim_start_matches(['*', '&']).replace("->", ".");
    let path = path.strip_prefix("this.").unwrap_or(&path);
    let views = [".c_str()", ".data()", ".count()"];
    let path = views.iter().find_map(|view| path.strip_suffix(view)).unwrap_or(path);
    let words: Vec<_> = path.split('.').map(|word| word.trim_end_matches("()")).collect();
    let is_identifier = |word: &&str| {
        word.starts_with(|first: char| !first.is_ascii_digit())
            && word.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
            && !["true", "false", "nullptr", "__null"].contains(word)
    };
    if path.len() > MAX_NAME_BYTES || !words.iter().all(is_identifier) {
        return String::new();
    }
    words.iter().map(|word| word.trim_matches('_')).collect::<Vec<_>>().join("_")
}

fn without_cast(expression: &str) -> &str {
    let in_c = || Some(expression.strip_prefix('(')?.split_once(')')?.1.trim_start());
    let in_cpp = || expression.strip_prefix("static_cast<")?.split_once(">(")?.1.strip_suffix(')');
    // What looks like the cast of `*b` may be the product `(a + 1) * b`.
    in_c().filter(|rest| !rest.starts_with(['*', '&'])).or_else(in_cpp).unwrap_or(expression)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_members_and_getters_have_names_and_other_expressions_do_not() {
        let cases = [
            ("lots", "lots"),
            ("order->id", "order_id"),
            ("this->book_.size()", "book_size"),
            ("venue.c_str()", "venue"),
            ("(unsigned long long) id", "id"),
            ("static_cast<int>(*side)", "side"),
            ("(a + 1)*b", ""),
            ("f(a, b)", ""),
            (r#""x, \" y""#, ""),
            ("','", ""),
            ("1'000", ""),
            ("1.5", ""),
            ("true", ""),
        ];
        let source: String = cases.iter().map(|(source, _)| format!("{source}, ")).collect();
        assert_eq!(in_source(source.as_bytes(), cases.len()), cases.map(|(_, name)| name));
    }

    #[test]
    fn a_comma_among_template_arguments_shifts_no_name() {
        assert_eq!(in_source(b"max<int, 2>(), lots, ~", 2), ["", ""]);
    }
}
