//! The schema's note for pandas. Without it, pandas reads a column of 64-bit integers that has a
//! null as floats, and so rounds every id.

use arrow_schema::{DataType, Field, TimeUnit};
use serde_json::{Value, json};

/// The note's key and text.
pub fn metadata(fields: &[Field]) -> (String, String) {
    let mut columns = Vec::new();
    fields.iter().for_each(|field| describe(field.name(), field, &mut columns));
    let note = json!({"index_columns": [], "column_indexes": [], "columns": columns});
    ("pandas".into(), note.to_string())
}

fn describe(name: &str, field: &Field, columns: &mut Vec<Value>) {
    let (pandas_type, numpy_type) = match field.data_type() {
        DataType::Int64 if field.is_nullable() => ("int64", "Int64"),
        DataType::UInt64 if field.is_nullable() => ("uint64", "UInt64"),
        // Once there is a note, fastparquet expects each time in it.
        DataType::Timestamp(TimeUnit::Microsecond, _) => ("datetime", "datetime64[us]"),
        DataType::Timestamp(..) => ("datetime", "datetime64[ns]"),
        // It makes a column of each field of a group, which can be null if the group is.
        DataType::Struct(fields) => {
            for field in fields {
                let name = format!("{name}.{}", field.name());
                describe(&name, &Field::clone(field).with_nullable(true), columns);
            }
            return;
        }
        _ => return,
    };
    columns.push(json!({
        "name": name,
        "field_name": name,
        "pandas_type": pandas_type,
        "numpy_type": numpy_type,
        "metadata": null,
    }));
}
