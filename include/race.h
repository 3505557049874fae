/*
 * RACE, a flight recorder: the C interface, for C99 and C++98. The manual is docs/c-api.md.
 *
 * Generated from race-ffi/src by `make header`; edit that, not this.
 *
 * Conventions
 *
 * - A call that can fail returns a race_status, and race_last_error() then says why.
 * - Outputs come last, and are written only on RACE_OK.
 * - A pointer may be NULL only where its name ends in `_or_null`, where its length is 0, and in
 *   the functions that end in `_free`. Any other NULL is refused with RACE_INVALID_ARGUMENT.
 * - A struct that starts with `size` may grow in later versions. Start it with RACE_INIT, be it
 *   an input or an output. Zero is the default of every other field.
 * - Only race_dump keeps a pointer to your data after it returns.
 * - Any number of threads may share a race_logger, race_log or race_shape. Other handles belong
 *   to one thread at a time.
 * - A callback must return: it may not throw, longjmp or end its thread.
 */

#ifndef RACE_H
#define RACE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/** Zeroes a struct and sets its `size`. */
#define RACE_INIT(object) ((void)memset(&(object), 0, sizeof(object)), (void)((object).size = sizeof(object)))

/** The two halves of a race_offset, which the `race` command writes as PART:BYTE. */
#define RACE_OFFSET_PART(offset) ((uint32_t)((offset) >> 32))
#define RACE_OFFSET_BYTE(offset) ((uint32_t)(offset))

/** A race_field for a member of the struct T: a number, an array of numbers, or a char array. */
#define RACE_FIELD(T, member, kind) RACE_ONE_(T, member, #member, kind, 0, 0, 0, 0)
#define RACE_ARRAY(T, member, kind) RACE_MANY_(T, member, #member, kind, 0, 0)
#define RACE_STRING(T, member) RACE_ARRAY(T, member, RACE_CHAR)

/** The same for a struct, or an array of structs, that the array `fields` describes. */
#define RACE_STRUCT(T, member, fields) RACE_ONE_(T, member, #member, RACE_KIND_STRUCT, fields, 0, RACE_COUNT_(fields), 0)
#define RACE_STRUCTS(T, member, fields) RACE_MANY_(T, member, #member, RACE_KIND_STRUCT, fields, RACE_COUNT_(fields))

/** The same for an enum or an integer, whose values an array of race_variant names. */
#define RACE_ENUM_FIELD(T, member, kind, variants) RACE_ONE_(T, member, #member, kind, 0, variants, RACE_COUNT_(variants), 0)
#define RACE_VARIANT(constant) { #constant, constant }

/** The same for a signed integer, `scale` of whose digits come after the point. */
#define RACE_DECIMAL(T, member, scale) RACE_ONE_(T, member, #member, RACE_KIND_DECIMAL, 0, 0, 0, scale)

/** Follows a field, with a name that race_entry_read also finds it under. */
#define RACE_WAS(name) { sizeof(race_field), name, RACE_KIND_FORMER_NAME, 0, 0, 0, 0, 0, 0, 0, 0, 0 }

#define RACE_COUNT_(array) (sizeof(array) / sizeof((array)[0]))
#define RACE_ONE_(T, member, name, kind, fields, variants, members, scale) \
    { sizeof(race_field), name, kind, offsetof(T, member), sizeof(((T *)0)->member), 0, \
      fields, variants, members, scale, 0, 0 }
#define RACE_MANY_(T, member, name, kind, fields, members) \
    { sizeof(race_field), name, kind, offsetof(T, member), sizeof(((T *)0)->member[0]), \
      RACE_COUNT_(((T *)0)->member), fields, 0, members, 0, 0, 0 }

/** Makes the race_shape of a T that the array `fields` describes, for race_entry_read. */
#define RACE_SHAPE_OF(T, fields, out) race_shape_of_struct(sizeof(T), fields, RACE_COUNT_(fields), out)

/** Declares that entries of `type` hold a T, as described by the array `fields`. */
#define RACE_DECLARE(logger, type, name, T, fields) \
    race_declare_struct(logger, type, name, sizeof(T), RACE_NATIVE_ENDIAN, fields, \
                        sizeof(fields) / sizeof((fields)[0]))

/** Zeroes all of the struct `object` that the array `fields` does not cover, with any compiler. */
#define RACE_KEEP_FIELDS(object, fields) \
    race_keep_fields(&(object), sizeof(object), fields, sizeof(fields) / sizeof((fields)[0]))

/**
 * Zeroes the padding of `object`, a struct, union or array that is not const. Use it after the last
 * assignment. It needs GCC 11 or later: elsewhere it does not compile, and RACE_HAS_CLEAR_PADDING
 * is not defined.
 */
#ifdef __has_builtin
#if __has_builtin(__builtin_clear_padding)
#define RACE_HAS_CLEAR_PADDING 1
#endif
#endif
#ifdef RACE_HAS_CLEAR_PADDING
#define RACE_CLEAR_PADDING(object) \
    do { \
        typedef char pass_the_object_and_not_its_address[RACE_IS_POINTER_(object) ? -1 : 1] \
            __attribute__((unused)); \
        __builtin_clear_padding(&(object)); \
    } while (0)
/* The builtin takes an array for a pointer too, so the size and alignment must agree. */
#define RACE_IS_POINTER_(object) \
    (__builtin_classify_type(object) == __builtin_classify_type((void *)0) && \
     sizeof(object) == sizeof(void *) && __alignof__(__typeof__(object)) == __alignof__(void *))
#else
#define RACE_CLEAR_PADDING(object) this_compiler_cannot_find_padding_so_use_RACE_KEEP_FIELDS
#endif

/**
 * How many structs, records, arrays, lists and optionals may lie within one another.
 */
#define RACE_MAX_DEPTH 16

/**
 * The most arguments of a statement in {fmt}'s syntax. printf's may have more, but is then
 * formatted on the spot.
 */
#define RACE_MAX_ARGUMENTS 64

/**
 * The type that readers give every statement.
 */
#define RACE_TYPE_STATEMENT 3221225472

/**
 * The longest payload: 1 GiB.
 */
#define RACE_MAX_PAYLOAD_BYTES (1 << 30)

/**
 * The longest key.
 */
#define RACE_MAX_KEY_BYTES 65535

/**
 * The longest array of fragments, types or fields.
 */
#define RACE_MAX_COUNT (1 << 20)

/**
 * Appends, puts and deletes that take effect together or not at all. It holds copies, and keeps
 * its memory: one that is used again allocates nothing. A call that fails adds nothing to it.
 */
typedef struct race_batch race_batch;

/**
 * A consumer's position, kept with the log under a name.
 */
typedef struct race_cursor race_cursor;

/**
 * A log as it was when it was opened for reading. Readers and cursors may outlive it.
 */
typedef struct race_log race_log;

/**
 * The writer of a log.
 */
typedef struct race_logger race_logger;

/**
 * The settings of a logger, for `race_open`.
 */
typedef struct race_options race_options;

/**
 * Your promise to supply the state of one type, as it was at a snapshot's cut.
 */
typedef struct race_promise race_promise;

/**
 * The entries of a range or of a state, one after the other.
 */
typedef struct race_reader race_reader;

/**
 * A type of your program's, as entries are read into it. Any number of threads may share it.
 */
typedef struct race_shape race_shape;

/**
 * The outcome of a call: `RACE_OK`, or one of the codes that follow it. Later versions may add codes.
 */
typedef int32_t race_status;

/**
 * Stands for an accepted entry, in `race_wait_written`, `race_wait_durable` and `race_wait_cursor`.
 */
typedef uint64_t race_ticket;

/**
 * What a logger has done since it was opened.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Entries that were taken.
     */
    uint64_t accepted;
    /**
     * Entries in the kernel's hands.
     */
    uint64_t written;
    /**
     * Entries on the disk.
     */
    uint64_t durable;
    /**
     * Discardable entries that were dropped.
     */
    uint64_t discarded;
    /**
     * Entries whose append failed otherwise.
     */
    uint64_t refused;
    /**
     * How full the queue is now.
     */
    uint64_t queue_bytes;
    /**
     * The size of the queue.
     */
    uint64_t queue_capacity_bytes;
    /**
     * Bytes held by reference now.
     */
    uint64_t reference_bytes;
    /**
     * The number of the last snapshot that was begun.
     */
    uint64_t snapshots_begun;
    /**
     * The highest number up to which no snapshot is outstanding.
     */
    uint64_t snapshots_settled;
} race_counters;

/**
 * What `race_open` found.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Nonzero if the log is new, or was closed by its last writer.
     */
    uint64_t clean;
    /**
     * Entries that were taken over from a dead writer's queue.
     */
    uint64_t recovered_entries;
    /**
     * Bytes that a dead writer left behind and that could not be read.
     */
    uint64_t unreadable_bytes;
} race_opening;

/**
 * Any of the flags that follow, joined with `|`.
 */
typedef uint32_t race_flags;

/**
 * Nanoseconds since the Unix epoch.
 */
typedef int64_t race_time;

/**
 * All there is to say about a new entry, but for its payload.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Yours to choose, below 2^31.
     */
    uint32_t type;
    /**
     * How to append it.
     */
    race_flags flags;
    /**
     * NULL for an entry without a key.
     */
    const void *key;
    /**
     * The length of `key`.
     */
    size_t key_len;
    /**
     * NULL for now.
     */
    const race_time *time;
} race_draft;

/**
 * A fragment of a payload.
 */
typedef struct {
    /**
     * Its first byte.
     */
    const void *data;
    /**
     * Its length.
     */
    size_t len;
} race_slice;

/**
 * A place in the log: the part in the upper half, the byte in the lower. Offsets compare in log
 * order, and 0 is none.
 */
typedef uint64_t race_offset;

/**
 * What to call for one entry. Either function may be NULL. Both may append, but may not wait
 * for the logger, and the log stands still while they run.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Passed to both functions.
     */
    void *context;
    /**
     * Called on the logger's thread, once the entry is written.
     */
    void (*inform_offset)(void *context, race_offset offset);
    /**
     * Called last, exactly once, whatever the append returned (unless it was this struct that it
     * refused): on the logger's thread, or on yours before the append returns.
     */
    void (*release)(void *context);
} race_callbacks;

/**
 * Room in the queue for one payload. It lives on your stack; do not copy it.
 */
typedef struct {
    /**
     * The payload to fill: zeroed and 8-aligned. NULL once it is committed or abandoned.
     */
    void *data;
    /**
     * The length of `data`.
     */
    size_t len;
    /**
     * Private to RACE.
     */
    uint64_t opaque[14];
} race_claim;

/**
 * How to read a field. Its width is a separate matter.
 */
typedef uint32_t race_field_kind;

/**
 * What the payloads of a type hold.
 */
typedef uint32_t race_encoding;

/**
 * The byte order of a struct's numbers.
 */
typedef uint32_t race_byte_order;

/**
 * A name for one value of an enum. Write it with `RACE_VARIANT`.
 */
typedef struct {
    /**
     * The name. If several have one number, readers show the first, and reading accepts each.
     */
    const char *name;
    /**
     * The value.
     */
    int64_t number;
} race_variant;

/**
 * A field of a struct. Write it with `RACE_FIELD`, `RACE_ARRAY`, `RACE_STRING`, `RACE_STRUCT`,
 * `RACE_STRUCTS`, `RACE_ENUM_FIELD` or `RACE_DECIMAL`.
 */
typedef struct {
    /**
     * The size of this struct.
     */
    size_t size;
    /**
     * The field's name.
     */
    const char *name;
    /**
     * Its kind, or that of its elements.
     */
    race_field_kind kind;
    /**
     * Its distance from the start of the struct.
     */
    size_t offset_bytes;
    /**
     * Its size, or that of one element.
     */
    size_t width_bytes;
    /**
     * The number of elements, or 0 if it is no array.
     */
    size_t count;
    /**
     * For a struct within the struct: its own array of `race_field`.
     */
    const void *fields;
    /**
     * These make an integer an enum.
     */
    const race_variant *variants;
    /**
     * The length of `fields` or `variants`.
     */
    size_t member_count;
    /**
     * For a decimal: how many of its digits come after the point.
     */
    size_t scale;
    /**
     * For a time or a duration: a tick lasts `numerator` / `denominator` seconds. Zeros are a nanosecond.
     */
    uint64_t numerator;
    /**
     * See `numerator`.
     */
    uint64_t denominator;
} race_field;

/**
 * An entry. Its pointers are valid until the next call on its reader.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * 0 if it is still in a dead writer's queue.
     */
    race_offset offset;
    /**
     * When it was appended, or the time that its writer gave it.
     */
    race_time time;
    /**
     * Its type.
     */
    uint32_t type;
    /**
     * Any of `RACE_DELETED`, `RACE_MORE` and `RACE_CONTINUES`.
     */
    race_flags flags;
    /**
     * NULL if it has no key.
     */
    const void *key;
    /**
     * The length of `key`.
     */
    size_t key_len;
    /**
     * The payload. It is 8-aligned, so a struct can be read in place.
     */
    const void *data;
    /**
     * The length of `data`.
     */
    size_t len;
    /**
     * The declared name of its type, without a NUL at the end; NULL if there is none.
     */
    const char *type_name;
    /**
     * The length of `type_name`.
     */
    size_t type_name_len;
    /**
     * Private to RACE: what the `race_entry_` calls know the declaration by.
     */
    const void *declared;
} race_entry;

/**
 * What a type was declared as. `race_entry_value` gives the fields, with their names and kinds.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * What its payloads hold.
     */
    race_encoding encoding;
    /**
     * `RACE_SIGNED` or `RACE_UNSIGNED` if its keys are numbers, or else 0.
     */
    race_field_kind key_kind;
    /**
     * The size of such a key.
     */
    size_t key_width_bytes;
    /**
     * How many fields its struct or record has.
     */
    size_t field_count;
    /**
     * The size of its struct.
     */
    size_t struct_bytes;
} race_declaration;

/**
 * A number as a key.
 */
typedef struct {
    /**
     * Its bytes.
     */
    uint8_t data[8];
    /**
     * How many of them count.
     */
    size_t len;
} race_key;

/**
 * How grave a message is: one of syslog's and ACE's levels, the `RACE_LEVEL_` constants.
 */
typedef uint32_t race_level;

/**
 * A line of a program's log.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * The process that wrote it.
     */
    uint32_t pid;
    /**
     * The thread that wrote it.
     */
    uint32_t thread;
    /**
     * How grave it is.
     */
    race_level level;
    /**
     * The part of the program that it comes from, as a C string; or NULL.
     */
    const char *category;
    /**
     * What it says.
     */
    const char *text;
    /**
     * The length of `text`.
     */
    size_t text_len;
} race_message;

/**
 * What follows when an append waits, and the queue does not drain at all for "full-timeout".
 */
typedef uint32_t race_reaction;

/**
 * When the queue counts as full, and what follows. Any function may be NULL.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Passed to each function.
     */
    void *context;
    /**
     * Asked at open, for the queue and for the reference budget: above which level are
     * discardable entries dropped, and above which do the others wait? Both arrive with their defaults.
     */
    void (*levels)(void *context,
                   uint64_t capacity_bytes,
                   uint64_t *discard_bytes,
                   uint64_t *full_bytes);
    /**
     * Asked on each thread whose wait has run out. An unknown answer counts as `RACE_FAIL_FAST`.
     */
    race_reaction (*on_timeout)(void *context);
    /**
     * Called once, when neither the options nor a logger need the strategy any more.
     */
    void (*release)(void *context);
} race_queue_strategy;

/**
 * The part that is being written.
 */
typedef struct {
    /**
     * The size of this struct in the library.
     */
    size_t size;
    /**
     * Its number, from 1.
     */
    uint64_t number;
    /**
     * Its length so far.
     */
    uint64_t size_bytes;
    /**
     * When it was created.
     */
    race_time created;
} race_part;

/**
 * When one part ends and the next begins.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Passed to each function.
     */
    void *context;
    /**
     * Asked on the logger's thread before each write; it stores both limits. At the soft limit
     * the part ends with a snapshot, and at the hard limit it ends at once.
     */
    void (*limits)(void *context, const race_part *part, uint64_t *soft_bytes, uint64_t *hard_bytes);
    /**
     * NULL, or called once, when neither the options nor a logger need the strategy any more.
     */
    void (*release)(void *context);
} race_switch_strategy;

/**
 * The extent of a log.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * The log's random id.
     */
    uint8_t id[16];
    /**
     * Where it starts, after what has expired.
     */
    race_offset start;
    /**
     * Where it ends.
     */
    race_offset end;
    /**
     * How far it is known to be on the disk.
     */
    race_offset durable;
    /**
     * The earliest time whose state is known; `INT64_MIN` if nothing has expired.
     */
    race_time horizon;
    /**
     * The pid of its writer, or 0 if it has none. For a writer in another pid namespace it is
     * `INT32_MAX`, which no process has.
     */
    int64_t writer;
} race_log_info;

/**
 * How far a reader goes.
 */
typedef uint32_t race_reach;

/**
 * Which entries to read. The defaults select them all.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Only these types; all, if there are none.
     */
    const uint32_t *types;
    /**
     * The length of `types`.
     */
    size_t type_count;
    /**
     * Only this key, unless NULL.
     */
    const void *key;
    /**
     * The length of `key`.
     */
    size_t key_len;
    /**
     * Only entries of this time or later, unless NULL.
     */
    const race_time *since;
    /**
     * Only entries of this time or earlier, unless NULL.
     */
    const race_time *until;
    /**
     * Only the last so many, unless NULL.
     */
    const uint64_t *tail;
    /**
     * Start at this offset, unless 0.
     */
    race_offset from;
    /**
     * How far to go.
     */
    race_reach reach;
    /**
     * Must be 0.
     */
    uint32_t reserved;
} race_query;

/**
 * Why entries are missing.
 */
typedef uint32_t race_gap_cause;

/**
 * A place where entries are missing.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Why.
     */
    race_gap_cause cause;
    /**
     * Nonzero if the state may be wrong: after damage, or if a crash took puts from among later entries.
     */
    uint32_t is_damage;
    /**
     * Where it starts; 0 if unknown.
     */
    race_offset from;
    /**
     * Where it ends; 0 if unknown.
     */
    race_offset to;
    /**
     * How many are missing; 0 if unknown.
     */
    uint64_t entries;
    /**
     * The earliest of their times; `INT64_MIN` if unknown.
     */
    race_time since;
    /**
     * The latest of their times; `INT64_MAX` if unknown.
     */
    race_time until;
} race_gap;

/**
 * What an argument of a statement is. It is passed as one word, unless its kind says otherwise.
 */
typedef uint32_t race_argument_kind;

/**
 * A field, an element, or an argument of a statement. It is valid for as long as its entry is.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Its name, without a NUL at the end. An argument that has none is `arg0`, `arg1` and so on.
     */
    const char *name;
    /**
     * The length of `name`.
     */
    size_t name_len;
    /**
     * What it is. All text is a `RACE_ARGUMENT_STRING`, and every duration a `RACE_ARGUMENT_DURATION`.
     */
    race_argument_kind kind;
    /**
     * For a decimal: how many of its digits come after the point.
     */
    uint32_t scale;
    /**
     * A signed integer; the nanoseconds of a duration or a time; or the high half of 128 bits.
     */
    int64_t signed_value;
    /**
     * An unsigned integer, a bool, a character or an address; or the low half of 128 bits.
     */
    uint64_t unsigned_value;
    /**
     * A `float` or a `double`.
     */
    double float_value;
    /**
     * A string or bytes, without a NUL at the end; NULL for a C string that was NULL.
     */
    const char *data;
    /**
     * The length of `data`, or how many fields or elements there are.
     */
    size_t len;
    /**
     * Private to RACE.
     */
    uint64_t opaque[10];
} race_value;

/**
 * What a recovery calls, on your thread. Each function returns `RACE_OK` to go on; any other
 * status ends the recovery, which returns it. Pointers are valid during the call.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * Passed to each function.
     */
    void *context;
    /**
     * Takes an entry.
     */
    race_status (*entry)(void *context, const race_entry *entry);
    /**
     * Takes what `race_promise_supply` was given. If NULL, the keys are taken for all your state.
     */
    race_status (*supplied)(void *context, uint32_t type, const void *data, size_t len);
    /**
     * Takes a gap. If NULL, a gap that leaves the state wrong gives `RACE_DAMAGED` or `RACE_EXPIRED`.
     */
    race_status (*gap)(void *context, const race_gap *gap);
} race_semantic;

/**
 * The state of a call site: zeros at first, and private to RACE. Any number of threads and loggers
 * may share it, and RACE keeps no pointer to it.
 *
 * `RACE_INFO` and its siblings have one each. You need it, and the `race_site_` calls, only to
 * connect another logging library, as race_spdlog.hpp does.
 */
typedef struct {
    /**
     * Where a logger has the lowest level of its category.
     */
    uint16_t slot;
    /**
     * How its arguments are recorded.
     */
    const void *plan;
    /**
     * NULL unless `race_site_append_packed` takes its statements.
     */
    const void *packed;
    /**
     * How to read printf's variable arguments.
     */
    const char *types;
    /**
     * What a limited site has left out.
     */
    uint64_t limiter[3];
} race_site;

/**
 * Any of `RACE_SITE_FMT` and `RACE_SITE_LIMITED`, joined with `|`.
 */
typedef uint32_t race_site_flags;

/**
 * One argument of a call site.
 */
typedef struct {
    /**
     * What it is.
     */
    race_argument_kind kind;
    /**
     * For durations and times: a tick lasts `numerator` / `denominator` seconds.
     */
    uint64_t numerator;
    /**
     * See `numerator`.
     */
    uint64_t denominator;
    /**
     * For `RACE_ARGUMENT_SHAPED`.
     */
    const race_shape *shape;
} race_argument;

/**
 * What all statements of a call site have in common. Each text is a C string, and NULL is empty.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * From `RACE_LEVEL_TRACE` to `RACE_LEVEL_CRITICAL`.
     */
    race_level level;
    /**
     * What kind of site it is.
     */
    race_site_flags flags;
    /**
     * The part of the program that it belongs to.
     */
    const char *category;
    /**
     * The source file.
     */
    const char *file;
    /**
     * The line in that file.
     */
    uint32_t line;
    /**
     * The function.
     */
    const char *function;
    /**
     * The format.
     */
    const char *format;
    /**
     * The arguments as they stand in the source, each followed by a comma. They get their names from it.
     */
    const char *source;
    /**
     * With `RACE_SITE_FMT`, the arguments. printf's follow from the format.
     */
    const race_argument *arguments;
    /**
     * The length of `arguments`.
     */
    size_t argument_count;
} race_site_info;

/**
 * A statement. Each of its texts ends in a NUL, and is valid until its reader moves on, or is asked
 * for the statement again.
 */
typedef struct {
    /**
     * Set by `RACE_INIT`.
     */
    size_t size;
    /**
     * What it says. It has whatever bytes the arguments had, line ends and NULs included.
     */
    const char *text;
    /**
     * The length of `text`.
     */
    size_t text_len;
    /**
     * How grave it is.
     */
    race_level level;
    /**
     * The thread that made it.
     */
    uint32_t thread;
    /**
     * The part of the program that it comes from. It may be empty.
     */
    const char *category;
    /**
     * The source file.
     */
    const char *file;
    /**
     * The line in that file.
     */
    uint32_t line;
    /**
     * The function.
     */
    const char *function;
    /**
     * The format.
     */
    const char *format;
    /**
     * How many statements a limited site left out before it.
     */
    uint64_t left_out;
    /**
     * How many arguments `race_reader_argument` has for it.
     */
    size_t argument_count;
} race_statement;

/**
 * Done.
 */
#define RACE_OK 0

/**
 * A reader has nothing more for now.
 */
#define RACE_END 1

/**
 * Entries are missing at this place. `race_reader_gap` describes them, and reading can go on.
 */
#define RACE_GAP 2

/**
 * An argument is NULL or out of range.
 */
#define RACE_INVALID_ARGUMENT 3

/**
 * An option is unknown, or its value is bad.
 */
#define RACE_INVALID_OPTION 4

/**
 * A payload, key, array or batch is above its limit.
 */
#define RACE_TOO_LARGE 5

/**
 * A discardable entry was dropped under load. Readers see a gap.
 */
#define RACE_DISCARDED 6

/**
 * The queue is full, and this call may not wait.
 */
#define RACE_FULL 7

/**
 * A wait ran out.
 */
#define RACE_TIMED_OUT 8

/**
 * Logging has stopped: the queue strategy chose so, the log was deleted, or RACE met a fault.
 */
#define RACE_STOPPED 9

/**
 * The logger has been shut down.
 */
#define RACE_CLOSED 10

/**
 * The logger was opened by the process that this one was forked from.
 */
#define RACE_FORKED 11

/**
 * A callback may not wait for the logger that is calling it.
 */
#define RACE_IN_CALLBACK 12

/**
 * The system reported an error.
 */
#define RACE_IO 13

/**
 * The disk is full.
 */
#define RACE_DISK_FULL 14

/**
 * The log has another writer, or the cursor another holder.
 */
#define RACE_LOCKED 15

/**
 * The directory holds no log.
 */
#define RACE_NOT_A_LOG 16

/**
 * The log was written in a newer format.
 */
#define RACE_NEWER_FORMAT 17

/**
 * The log is damaged.
 */
#define RACE_DAMAGED 18

/**
 * Retention has removed what was asked for.
 */
#define RACE_EXPIRED 19

/**
 * The logger did not take the request.
 */
#define RACE_REFUSED 20

/**
 * For your callbacks to return, to end a recovery.
 */
#define RACE_CANCELLED 21

/**
 * A bug in RACE.
 */
#define RACE_INTERNAL 22

/**
 * Flag: the entry deletes its key. It has no payload.
 */
#define RACE_DELETED 1

/**
 * Flag: under load, drop the entry and return `RACE_DISCARDED`.
 */
#define RACE_DISCARDABLE 2

/**
 * Flag: on a full queue, return `RACE_FULL` at once.
 */
#define RACE_NO_WAIT 4

/**
 * Flag, of an entry that is read: the next entry belongs to its batch.
 */
#define RACE_MORE 8

/**
 * Flag, of an entry that is read: the entry before it belongs to its batch.
 */
#define RACE_CONTINUES 16

/**
 * Flag: if a claim is too large for the queue, the caller will copy its payload instead. So the
 * claim does not count as refused.
 */
#define RACE_WILL_COPY 32

/**
 * Field kind: one byte that is true unless it is zero.
 */
#define RACE_BOOL 1

/**
 * Field kind: a signed integer of 1, 2, 4, 8 or 16 bytes.
 */
#define RACE_SIGNED 2

/**
 * Field kind: an unsigned integer of 1, 2, 4, 8 or 16 bytes.
 */
#define RACE_UNSIGNED 3

/**
 * Field kind: a `float` or a `double`.
 */
#define RACE_FLOAT 4

/**
 * Field kind: a byte of text. An array of them is a string, which needs no NUL if it is full.
 */
#define RACE_CHAR 5

/**
 * Field kind: a `race_time`.
 */
#define RACE_TIME 6

/**
 * Field kind: an `int64_t` count of nanoseconds.
 */
#define RACE_DURATION 7

/**
 * Field kind, from `RACE_DECIMAL`: a signed integer, `scale` of whose digits come after the point.
 */
#define RACE_KIND_DECIMAL 8

/**
 * Field kind, from `RACE_STRUCT`: a struct that has `fields`.
 */
#define RACE_KIND_STRUCT 9

/**
 * Field kind, from `RACE_WAS`: no field, but a former name of the one before it.
 */
#define RACE_KIND_FORMER_NAME 10

/**
 * Field kind, for race.hpp: `count` of the one element in `fields`.
 */
#define RACE_KIND_ARRAY 11

/**
 * Field kind, for race.hpp: a record that has `fields`. It has no offsets.
 */
#define RACE_KIND_RECORD 12

/**
 * Field kind, for race.hpp: text of any length.
 */
#define RACE_KIND_TEXT 13

/**
 * Field kind, for race.hpp: any number of bytes.
 */
#define RACE_KIND_BYTES 14

/**
 * Field kind, for race.hpp: any number of the one element in `fields`.
 */
#define RACE_KIND_LIST 15

/**
 * Field kind, for race.hpp: the one element in `fields`, or nothing.
 */
#define RACE_KIND_OPTIONAL 16

/**
 * Encoding: anything. Readers show it as hex.
 */
#define RACE_ENCODING_BYTES 0

/**
 * Encoding: text, normally UTF-8.
 */
#define RACE_ENCODING_TEXT 1

/**
 * Encoding: one JSON value.
 */
#define RACE_ENCODING_JSON 2

/**
 * Encoding: a line of a program's log, from `race_append_message`.
 */
#define RACE_ENCODING_MESSAGE 3

/**
 * Encoding, as readers are told it: a packet, from `race_declare_packet`.
 */
#define RACE_ENCODING_PACKET 4

/**
 * Encoding, as readers are told it: the bytes of a struct.
 */
#define RACE_ENCODING_STRUCT 5

/**
 * Encoding, as readers are told it: a statement.
 */
#define RACE_ENCODING_STATEMENT 6

/**
 * Encoding, as readers are told it: the fields of a record, one after another.
 */
#define RACE_ENCODING_RECORD 7

/**
 * Byte order: this machine's.
 */
#define RACE_NATIVE_ENDIAN 0

/**
 * Byte order: least significant first.
 */
#define RACE_LITTLE_ENDIAN 1

/**
 * Byte order: most significant first, as on the network.
 */
#define RACE_BIG_ENDIAN 2

/**
 * Level: a step of the program.
 */
#define RACE_LEVEL_TRACE 0

/**
 * Level: for debugging.
 */
#define RACE_LEVEL_DEBUG 1

/**
 * Level: for information.
 */
#define RACE_LEVEL_INFO 2

/**
 * Level: normal, but worth a look.
 */
#define RACE_LEVEL_NOTICE 3

/**
 * Level: a warning.
 */
#define RACE_LEVEL_WARNING 4

/**
 * Level: an error.
 */
#define RACE_LEVEL_ERROR 5

/**
 * Level: a critical condition.
 */
#define RACE_LEVEL_CRITICAL 6

/**
 * Level: somebody must act now.
 */
#define RACE_LEVEL_ALERT 7

/**
 * Level: the system is unusable.
 */
#define RACE_LEVEL_EMERGENCY 8

/**
 * Level: the program starts.
 */
#define RACE_LEVEL_STARTUP 9

/**
 * Level: the program ends.
 */
#define RACE_LEVEL_SHUTDOWN 10

/**
 * Reaction: appends fail at once until the queue drains again. This is the default.
 */
#define RACE_FAIL_FAST 0

/**
 * Reaction: only that append fails, and later ones wait again.
 */
#define RACE_KEEP_WAITING 1

/**
 * Reaction: every later append gets `RACE_STOPPED`.
 */
#define RACE_STOP 2

/**
 * Reach: everything, even the entries that a dead writer left in its queue, which have no offset yet.
 */
#define RACE_REACH_ALL 0

/**
 * Reach: what has been written. This is for followers and cursors.
 */
#define RACE_REACH_WRITTEN 1

/**
 * Reach: what is on the disk.
 */
#define RACE_REACH_DURABLE 2

/**
 * Value: an optional that is empty.
 */
#define RACE_VALUE_NULL 32

/**
 * Value: a value of an enum. `signed_value` is its number, and `data` its name or NULL.
 */
#define RACE_VALUE_ENUM 33

/**
 * Value: a decimal, in `signed_value` and `scale`. One that is too large for that is a
 * `RACE_ARGUMENT_I128` with a `scale`.
 */
#define RACE_VALUE_DECIMAL 34

/**
 * Value: a list or an array. `race_value_next` gives its `len` elements.
 */
#define RACE_VALUE_LIST 35

/**
 * Value: a record or a struct. `race_value_next` gives its `len` fields.
 */
#define RACE_VALUE_RECORD 36

/**
 * Flag: the format has {fmt}'s syntax, and not printf's.
 */
#define RACE_SITE_FMT 1

/**
 * Flag: its statements record how many were left out.
 */
#define RACE_SITE_LIMITED 2

/**
 * Argument: 0 or 1.
 */
#define RACE_ARGUMENT_BOOL 1

/**
 * Argument: a character.
 */
#define RACE_ARGUMENT_CHAR 2

/**
 * Argument: an `int8_t`.
 */
#define RACE_ARGUMENT_I8 3

/**
 * Argument: an `int16_t`.
 */
#define RACE_ARGUMENT_I16 4

/**
 * Argument: an `int32_t`.
 */
#define RACE_ARGUMENT_I32 5

/**
 * Argument: an `int64_t`.
 */
#define RACE_ARGUMENT_I64 6

/**
 * Argument: a signed integer in two words, the low one first.
 */
#define RACE_ARGUMENT_I128 7

/**
 * Argument: a `uint8_t`.
 */
#define RACE_ARGUMENT_U8 8

/**
 * Argument: a `uint16_t`.
 */
#define RACE_ARGUMENT_U16 9

/**
 * Argument: a `uint32_t`.
 */
#define RACE_ARGUMENT_U32 10

/**
 * Argument: a `uint64_t`.
 */
#define RACE_ARGUMENT_U64 11

/**
 * Argument: an unsigned integer in two words, the low one first.
 */
#define RACE_ARGUMENT_U128 12

/**
 * Argument: the bits of a `float`.
 */
#define RACE_ARGUMENT_F32 13

/**
 * Argument: the bits of a `double`.
 */
#define RACE_ARGUMENT_F64 14

/**
 * Argument: text, in two words: its address and its length. NULL with a length reads as "(null)".
 */
#define RACE_ARGUMENT_STRING 15

/**
 * Argument: bytes, passed as a string is.
 */
#define RACE_ARGUMENT_BYTES 16

/**
 * Argument: a string that readers print as it is, whatever the format says.
 */
#define RACE_ARGUMENT_FORMATTED 17

/**
 * Argument: a pointer, which is not followed.
 */
#define RACE_ARGUMENT_ADDRESS 18

/**
 * Argument: an `int64_t` count of ticks.
 */
#define RACE_ARGUMENT_DURATION 19

/**
 * Argument: the bits of a `double` count of ticks.
 */
#define RACE_ARGUMENT_F64_DURATION 20

/**
 * Argument: an `int64_t` count of ticks since 1970.
 */
#define RACE_ARGUMENT_TIME 21

/**
 * Argument: a value of any `race_shape`, as a record stores it. It is passed as a string is.
 */
#define RACE_ARGUMENT_SHAPED 22

/**
 * Gap: discardable entries were dropped under load.
 */
#define RACE_GAP_DISCARDED 1

/**
 * Gap: a crash took them, or may have.
 */
#define RACE_GAP_CRASH 2

/**
 * Gap: retention has removed them.
 */
#define RACE_GAP_EXPIRED 3

/**
 * Gap: a power cut came before they were synced.
 */
#define RACE_GAP_TORN_TAIL 4

/**
 * Gap: bytes of the log are damaged.
 */
#define RACE_GAP_DAMAGED 5

/**
 * Gap: a part is missing, or the log is a copy that never got these entries.
 */
#define RACE_GAP_MISSING_PART 6

/**
 * Gap: a part belongs to another log.
 */
#define RACE_GAP_FOREIGN_PART 7

/**
 * Gap: the log that this one was copied from was damaged.
 */
#define RACE_GAP_COPIED 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * A status in words, without the details that `race_last_error` has. The text is static, and the
 * call is async-signal-safe.
 */
const char *race_status_message(race_status status);

/**
 * The version of the library, such as "0.2.0".
 */
const char *race_version(void);

/**
 * This thread's last failure, in words; empty if there was none. The text is valid until the
 * thread's next failure. Success leaves it alone, and so do the `race_try_` calls.
 */
const char *race_last_error(void);

/**
 * The default options.
 */
race_options *race_options_new(void);

/**
 * Sets an option, such as "queue-size" to "64MiB" or "retain-age" to "7d".
 */
race_status race_options_set(race_options *options, const char *name, const char *value);

/**
 * Frees options. The loggers that were opened with them do not need them.
 */
void race_options_free(race_options *options);

/**
 * Opens the log in `dir` for writing, and creates it if need be. A log has one writer: a second
 * gets `RACE_LOCKED`, and the first one's pid in the message.
 */
race_status race_open(const char *dir, const race_options *options_or_null, race_logger **out);

/**
 * Waits until all that was appended before is in the kernel's hands.
 */
race_status race_flush(race_logger *logger);

/**
 * Waits until all that was appended before is on the disk.
 */
race_status race_sync(race_logger *logger);

/**
 * Waits until one entry is in the kernel's hands.
 */
race_status race_wait_written(race_logger *logger, race_ticket ticket);

/**
 * Waits until one entry is on the disk. Threads that wait together share one `fdatasync`.
 */
race_status race_wait_durable(race_logger *logger, race_ticket ticket);

/**
 * Waits until the cursor `name` has passed one entry: that of `race mirror --cursor`, of `race ship`
 * or of any other consumer. It asks for the sync that they need. `RACE_GAP` says that the cursor
 * passed the entry without delivering it. A negative `timeout_ns` sets no limit, and with 0 it
 * only looks. After `RACE_TIMED_OUT` the entry may still arrive.
 */
race_status race_wait_cursor(race_logger *logger,
                             const char *name,
                             race_ticket ticket,
                             int64_t timeout_ns);

/**
 * Syncs and closes the log, but keeps the handle: threads that go on appending get `RACE_CLOSED`.
 * This is the call for an exit handler. If it fails, so does every later shutdown or close.
 */
race_status race_shutdown(race_logger *logger);

/**
 * Syncs and closes the log, and frees the handle, which no other thread may be using.
 * The handle is gone after every status but `RACE_IN_CALLBACK`.
 */
race_status race_close(race_logger *logger);

/**
 * Reads the counters.
 */
race_status race_get_counters(race_logger *logger, race_counters *out);

/**
 * Tells how the last writer left the log.
 */
race_status race_get_opening(race_logger *logger, race_opening *out);

/**
 * Returns what has gone wrong for good, if anything has: a sync failed, or the log's files were
 * deleted or cut. It never waits, so a health check may call it. A close reports the same.
 */
race_status race_check_failure(race_logger *logger);

/**
 * Returns `RACE_REFUSED`, with the reason as the last error, while retention keeps more than
 * its options ask for.
 */
race_status race_check_retention(race_logger *logger);

/**
 * Appends a copy of `data`. After `RACE_OK` the entry survives the death of the process.
 * `type` is yours to choose, below 2^31. On a full queue the call waits its turn, for as long as
 * the queue drains. It fails if the queue does not drain at all for "full-timeout".
 */
race_status race_append(race_logger *logger, uint32_t type, const void *data, size_t len);

/**
 * Appends an entry that becomes the value of `key` in the state of `type`.
 */
race_status race_put(race_logger *logger,
                     uint32_t type,
                     const void *key,
                     size_t key_len,
                     const void *data,
                     size_t len);

/**
 * Appends an entry that removes `key` from the state of `type`.
 */
race_status race_delete(race_logger *logger, uint32_t type, const void *key, size_t key_len);

/**
 * Appends a periodic collection: the entry of `type` with the empty key, which replaces the
 * one before it in the state.
 */
race_status race_collect(race_logger *logger, uint32_t type, const void *data, size_t len);

/**
 * Like `race_append`, but returns `RACE_FULL` rather than wait. It is async-signal-safe, and so
 * does not set the last error: use `race_status_message`.
 */
race_status race_try_append(race_logger *logger, uint32_t type, const void *data, size_t len);

/**
 * Appends a copy of the fragments, joined, as one entry.
 */
race_status race_gather(race_logger *logger,
                        const race_draft *draft,
                        const race_slice *fragments,
                        size_t count,
                        const race_callbacks *callbacks_or_null,
                        race_ticket *ticket_or_null);

/**
 * Like `race_gather` with `RACE_NO_WAIT`. It is async-signal-safe, and so does not set the last
 * error: use `race_status_message`.
 */
race_status race_try_gather(race_logger *logger,
                            const race_draft *draft,
                            const race_slice *fragments,
                            size_t count,
                            race_ticket *ticket_or_null);

/**
 * Appends a Dumpable: one entry whose fragments go to `writev` from where they are. Their bytes
 * must stay as they are until `release`; the array need not. Up to 8 fragments cost no allocation.
 * The entry survives the death of the process from `inform_offset` on.
 */
race_status race_dump(race_logger *logger,
                      const race_draft *draft,
                      const race_slice *fragments,
                      size_t count,
                      const race_callbacks *callbacks_or_null,
                      race_ticket *ticket_or_null);

/**
 * Claims room for a payload of `len` bytes, at most half the queue. Later entries wait behind
 * it, so fill it quickly, and then commit or abandon it.
 */
race_status race_claim_begin(race_logger *logger,
                             const race_draft *draft,
                             size_t len,
                             race_claim *out);

/**
 * Like `race_claim_begin` with `RACE_NO_WAIT`. It is async-signal-safe, and so does not set the
 * last error: use `race_status_message`.
 */
race_status race_try_claim_begin(race_logger *logger,
                                 const race_draft *draft,
                                 size_t len,
                                 race_claim *out);

/**
 * Makes a claim an entry. The claim has ended, whatever the status.
 */
race_status race_claim_commit(race_claim *claim, race_ticket *ticket_or_null);

/**
 * Like `race_claim_commit`, but async-signal-safe: it does not set the last error.
 */
race_status race_try_claim_commit(race_claim *claim, race_ticket *ticket_or_null);

/**
 * Ends a claim without an entry.
 */
race_status race_claim_abandon(race_claim *claim);

/**
 * Makes an empty batch, which belongs to no logger.
 */
race_batch *race_batch_new(void);

/**
 * Adds what `race_append` would append.
 */
race_status race_batch_append(race_batch *batch, uint32_t type, const void *data, size_t len);

/**
 * Adds what `race_put` would append.
 */
race_status race_batch_put(race_batch *batch,
                           uint32_t type,
                           const void *key,
                           size_t key_len,
                           const void *data,
                           size_t len);

/**
 * Adds what `race_delete` would append.
 */
race_status race_batch_delete(race_batch *batch, uint32_t type, const void *key, size_t key_len);

/**
 * Adds an entry whose payload you write to `*out` before the next call on the batch: `len` zeros,
 * aligned to 8. With a `key_kind` of 0 the key is bytes, and NULL is none. With `RACE_SIGNED` or
 * `RACE_UNSIGNED` it is an integer, which the commit converts as `race_number_key` does.
 */
race_status race_batch_claim(race_batch *batch,
                             uint32_t type,
                             race_field_kind key_kind,
                             const void *key_or_null,
                             size_t key_len,
                             size_t len,
                             void **out);

/**
 * Like `race_batch_delete`, for a key that is an integer, as in `race_batch_claim`.
 */
race_status race_batch_delete_number(race_batch *batch,
                                     uint32_t type,
                                     race_field_kind key_kind,
                                     const void *key,
                                     size_t key_len);

/**
 * Stamps the entries with `time` instead of the time of the commit, until the batch is emptied.
 */
race_status race_batch_set_time(race_batch *batch, race_time time);

/**
 * Appends all entries of the batch or none, side by side and with one time. It waits for room as
 * `race_append` does. After `RACE_OK` the batch is empty again, and otherwise it keeps its
 * entries. One that needs more than half of "queue-size" gets `RACE_TOO_LARGE`, and one with
 * a key that does not fit `race_declare_key` gets `RACE_INVALID_ARGUMENT`. After `RACE_CLOSED` or
 * `RACE_STOPPED` the next open may find all of it: recover before you commit it again.
 */
race_status race_batch_commit(race_logger *logger,
                              race_batch *batch,
                              race_ticket *ticket_or_null);

/**
 * Forgets the entries of a batch.
 */
void race_batch_clear(race_batch *batch_or_null);

/**
 * Frees a batch. Entries that were not committed are dropped.
 */
void race_batch_free(race_batch *batch);

/**
 * Takes the cut of a snapshot, and returns. A later flush or sync covers the snapshot.
 */
race_status race_snapshot(race_logger *logger);

/**
 * Takes the cut of a snapshot that also waits for your own state of each of `types`, for up to
 * "snapshot-timeout". `out` is an array that receives `count` promises, each for you to free.
 */
race_status race_snapshot_with(race_logger *logger,
                               const uint32_t *types,
                               size_t count,
                               race_promise **out);

/**
 * Says that you no longer recover from the snapshots that you have supplied, so that retention need
 * not keep the log since the newest. Open promises are given up. It holds for later writers too.
 */
race_status race_release_supplied(race_logger *logger);

/**
 * Keeps a promise with a copy of `data`: once, from any thread.
 */
race_status race_promise_supply(race_promise *promise, const void *data, size_t len);

/**
 * Frees a promise. If it was not kept, the snapshot is written without that member, and says so.
 */
void race_promise_free(race_promise *promise);

/**
 * Gives a type a name and an encoding, for the entries that follow.
 */
race_status race_declare(race_logger *logger,
                         uint32_t type,
                         const char *name,
                         race_encoding encoding);

/**
 * Declares a type of captured packets. Each payload is the packet's original length, in 4
 * little-endian bytes, and then what was captured. `link_type` is pcap's `LINKTYPE_` number, and
 * `snap_bytes` the most that is kept of a packet, or 0.
 */
race_status race_declare_packet(race_logger *logger,
                                uint32_t type,
                                const char *name,
                                uint32_t link_type,
                                uint32_t snap_bytes);

/**
 * Declares a type whose payloads are a struct of `size_bytes`. `RACE_DECLARE` is the short way.
 */
race_status race_declare_struct(race_logger *logger,
                                uint32_t type,
                                const char *name,
                                size_t size_bytes,
                                race_byte_order byte_order,
                                const race_field *fields,
                                size_t count);

/**
 * Gives the declaration that an entry's type had when it was appended. It fails if there was none.
 */
race_status race_entry_declaration(const race_entry *entry, race_declaration *out);

/**
 * Zeroes every byte of a struct that none of `fields` covers, at any depth: its padding, and any
 * member that is left out. `RACE_KEEP_FIELDS` is the short way. Up to 64 fields cost no allocation.
 */
race_status race_keep_fields(void *object,
                             size_t size_bytes,
                             const race_field *fields,
                             size_t count);

/**
 * Adds to the declaration of `type` that its keys are integers: `kind` is `RACE_SIGNED` or
 * `RACE_UNSIGNED`. Readers then show them as numbers, and a key of another length is refused. It
 * fails if a live key does not fit. The shape lasts while the type keeps its name, or until a
 * `kind` of 0 makes the keys bytes again.
 */
race_status race_declare_key(race_logger *logger,
                             uint32_t type,
                             race_field_kind kind,
                             size_t width_bytes);

/**
 * Converts an integer of any `kind` and `width_bytes`, cast to `number`, to the key that `type`
 * declares. It fails if the value does not fit. If the type declares none, the integer stays as it is.
 */
race_status race_number_key(race_logger *logger,
                            uint32_t type,
                            race_field_kind kind,
                            size_t width_bytes,
                            uint64_t number,
                            race_key *out);

/**
 * Like `race_number_key`, for a query. It goes by the declaration at the end of the log.
 */
race_status race_log_number_key(const race_log *log,
                                uint32_t type,
                                race_field_kind kind,
                                size_t width_bytes,
                                uint64_t number,
                                race_key *out);

/**
 * Appends a message. Declare its type with `RACE_ENCODING_MESSAGE`, and `race cat` prints it as a log line.
 */
race_status race_append_message(race_logger *logger,
                                const race_draft *draft,
                                const race_message *message);

/**
 * Replaces the queue-level strategy. On failure its `release` is not called.
 */
race_status race_options_set_queue_strategy(race_options *options,
                                            const race_queue_strategy *strategy);

/**
 * Replaces the switching strategy, and with it "part-soft-limit" and "part-hard-limit".
 * On failure its `release` is not called.
 */
race_status race_options_set_switch_strategy(race_options *options,
                                             const race_switch_strategy *strategy);

/**
 * Opens the log in `dir` for reading. It takes no lock, and a writer may be running.
 */
race_status race_log_open(const char *dir, race_log **out);

/**
 * Frees a log.
 */
void race_log_free(race_log *log);

/**
 * Tells the extent of a log.
 */
race_status race_log_get_info(const race_log *log, race_log_info *out);

/**
 * Checks every entry and snapshot. After `RACE_DAMAGED` the last error names the first damage.
 */
race_status race_log_verify(const race_log *log);

/**
 * Reads entries in log order.
 */
race_status race_log_read(const race_log *log, const race_query *query_or_null, race_reader **out);

/**
 * Reads the state at the end of the log: the last entry of each live key, in log order.
 * The query may select types and a key.
 */
race_status race_log_state(const race_log *log, const race_query *query_or_null, race_reader **out);

/**
 * Like `race_log_state`, of the entries stamped `time` or earlier. Before the horizon it
 * returns `RACE_EXPIRED`.
 */
race_status race_log_state_at_time(const race_log *log,
                                   race_time time,
                                   const race_query *query_or_null,
                                   race_reader **out);

/**
 * Like `race_log_state`, of the entries up to and including the one at `offset`.
 */
race_status race_log_state_at_offset(const race_log *log,
                                     race_offset offset,
                                     const race_query *query_or_null,
                                     race_reader **out);

/**
 * Reads the state just before the entries that `race_log_read` gives for the same query.
 */
race_status race_log_state_before(const race_log *log,
                                  const race_query *query_or_null,
                                  race_reader **out);

/**
 * Gives the next entry, without copying it. `RACE_GAP` says that entries are missing here, and
 * `RACE_END` that there are no more for now. You may call again after either.
 */
race_status race_reader_next(race_reader *reader, race_entry *out);

/**
 * Describes the gap that `race_reader_next` met last.
 */
race_status race_reader_gap(race_reader *reader, race_gap *out);

/**
 * Follows the log: sleeps until there is more to read. It returns `RACE_END` if the timeout or
 * a signal comes first. The query's `reach` must be `RACE_REACH_WRITTEN` or `RACE_REACH_DURABLE`.
 */
race_status race_reader_wait(race_reader *reader, uint32_t timeout_ms);

/**
 * Tells where to resume after what has been read: for `race_cursor_commit`, or a query's `from`.
 * In the middle of a batch that is the batch's start.
 */
race_status race_reader_position(race_reader *reader, race_offset *out);

/**
 * Frees a reader.
 */
void race_reader_free(race_reader *reader);

/**
 * Makes the shape of a struct of `size_bytes`. `RACE_SHAPE_OF` is the short way.
 */
race_status race_shape_of_struct(size_t size_bytes,
                                 const race_field *fields,
                                 size_t count,
                                 race_shape **out);

/**
 * Makes the shape that one field has, of whatever kind. Its name and offset do not count.
 */
race_status race_shape_of_field(const race_field *field, race_shape **out);

/**
 * Frees a shape.
 */
void race_shape_free(race_shape *shape);

/**
 * Declares a type whose payloads are a struct or a record of this shape.
 */
race_status race_declare_shape(race_logger *logger,
                               uint32_t type,
                               const char *name,
                               const race_shape *shape);

/**
 * Reads an entry by name into the struct `object`, whichever layout it was written with. Fields
 * that the entry lacks keep what they hold, so set your defaults first. A difference that cannot
 * be bridged gives `RACE_INVALID_ARGUMENT`, and `race_last_error` names the field.
 */
race_status race_entry_read(const race_entry *entry,
                            const race_shape *shape,
                            void *object,
                            size_t size_bytes);

/**
 * What `race::Entry::as` is made of: converts an entry by name to any struct or record. The result
 * is as a record stores it, with a byte before each field that is 0 if the entry lacks that field.
 * `len` gets its length, and `buffer` the result if that is at most `capacity`.
 */
race_status race_entry_convert(const race_entry *entry,
                               const race_shape *shape,
                               void *buffer,
                               size_t capacity,
                               size_t *len);

/**
 * Gives the payload of an entry whose type is declared as a struct or a record.
 */
race_status race_entry_value(const race_entry *entry, race_value *out);

/**
 * Gives the key of an entry as a number. It fails unless the type had declared such keys.
 */
race_status race_entry_key(const race_entry *entry, race_value *out);

/**
 * Takes the next field of a record, or element of a list. `RACE_END` says that there are no more.
 */
race_status race_value_next(race_value *parent, race_value *out);

/**
 * Gives the field that has this name, among those that `race_value_next` has not taken.
 * `RACE_END` says that there is none.
 */
race_status race_value_find(const race_value *parent, const char *name, race_value *out);

/**
 * Feeds `semantic` the newest complete snapshot (what you supplied, then its entries), and then
 * the log after its cut. With a `supplied` function and no supplied snapshot, it feeds the whole log.
 */
race_status race_log_recover(const race_log *log,
                             const race_semantic *semantic);

/**
 * Like `race_log_recover`, and gives a reader that goes on from exactly where the recovery ended.
 * A standby calls `race_reader_wait` and `race_reader_feed` on it in turn.
 */
race_status race_log_recover_and_follow(const race_log *log,
                                        const race_semantic *semantic,
                                        race_reader **out);

/**
 * Feeds `semantic` all that a reader of a range has for now. That is whole batches.
 */
race_status race_reader_feed(race_reader *reader, const race_semantic *semantic);

/**
 * Opens a cursor, and creates it if need be. It has one holder at a time: a second gets `RACE_LOCKED`.
 */
race_status race_cursor_open(const race_log *log,
                             const char *name,
                             race_cursor **out);

/**
 * Tells the position that was committed last, or 0. Either suits a query's `from`.
 */
race_status race_cursor_position(const race_cursor *cursor, race_offset *out);

/**
 * Stores a position from `race_reader_position` on the disk.
 */
race_status race_cursor_commit(race_cursor *cursor, race_offset position);

/**
 * Notes that the entries from `from` up to `to`, such as those of a gap, will not be delivered, so
 * that `race_wait_cursor` gives `RACE_GAP` for them. The next commit stores that. Entries that
 * expire before a commit has passed them need no such call.
 */
race_status race_cursor_skip(race_cursor *cursor, race_offset from, race_offset to);

/**
 * Removes a cursor, so that retention keeps no deletes for it. One that is held gives `RACE_LOCKED`.
 */
race_status race_cursor_remove(const race_log *log,
                               const char *name);

/**
 * Lets go of a cursor. Its position stays with the log.
 */
void race_cursor_free(race_cursor *cursor);

/**
 * Changes which statements are recorded, at once. "info,net=debug" replaces all levels, and
 * "net=debug" changes one category.
 */
race_status race_set_levels(race_logger *logger, const char *levels);

/**
 * Describes a call site, unless that has been done. All of `info` is copied.
 */
race_status race_site_describe(race_site *site, const race_site_info *info);

/**
 * Whether the logger's levels let the site's statements through. They do for a site that could not
 * be described, so that `race_site_append` leaves a gap.
 */
int race_site_is_enabled(race_logger *logger, race_site *site);

/**
 * For a limited site: whether this is the first call, or `n` after the last that was let through.
 */
int race_site_every_nth(race_site *site, uint64_t n);

/**
 * For a limited site: whether no call has been let through in the last `interval_ns`.
 */
int race_site_at_most_every(race_site *site, int64_t interval_ns);

/**
 * The calling thread's id, as statements record it; 0 if `logger` is NULL.
 */
uint32_t race_thread_id(race_logger *logger);

/**
 * Like `race_site_append`, for a site whose `packed` is set. `data` is the whole payload, as
 * docs/format.md has it: the thread's id, and then the arguments.
 */
race_status race_site_append_packed(race_logger *logger,
                                    race_site *site,
                                    const void *data,
                                    size_t len);

/**
 * Appends a statement of a described site, whatever its level. `words` has each argument in the
 * form that its `race_argument_kind` names. A statement that is refused leaves a gap.
 */
race_status race_site_append(race_logger *logger, race_site *site, const uint64_t *words);

/**
 * Like `race_site_append`, for a statement that another thread made earlier.
 */
race_status race_site_append_as(race_logger *logger,
                                race_site *site,
                                const uint64_t *words,
                                uint32_t thread,
                                race_time time);

/**
 * Renders the entry that `race_reader_next` has just given, whose type is `RACE_TYPE_STATEMENT`.
 */
race_status race_reader_statement(race_reader *reader, race_statement *out);

/**
 * Gives an argument of the statement that `race_reader_next` has just given. `index` counts from 0.
 */
race_status race_reader_argument(race_reader *reader, size_t index, race_value *out);

extern size_t strlen(const char *text);

extern size_t strnlen(const char *text, size_t most);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* RACE_H */

#include "race/statement.h"
