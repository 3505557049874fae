#!/usr/bin/env bash
# What the command makes of the types that declared.c declares.
#
#     declared.sh PROGRAM

# shellcheck source=tests/c/check.sh
source "$(dirname "$0")/check.sh"

a_declared_struct_is_printed_by_its_fields() {
    "$1"
    same "$(race cat log | cut -d' ' -f3-)" \
        'quote: open=true price=NaN change=-7 symbol="ACME" volume=18446744073709551615 spread=[0.5,-2.25]
quote misfit hex: 010203
note: closed'
    contains "$(race cat log --type quote --format jsonl)" \
        '\{"open":true,"price":"NaN","change":-7,"symbol":"ACME","volume":18446744073709551615,"spread":\[0.5,-2.25\]\}'
}

run a_declared_struct_is_printed_by_its_fields "$1"
