# Builds the tests against an installed RACE, through pkg-config. run.sh calls it.

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Werror
COMMON := -g -pthread -D_GNU_SOURCE $(WARNINGS)
RACE_CFLAGS := $(shell pkg-config --cflags race) -DVERSION='"$(shell pkg-config --modversion race)"'
RACE_LIBS := $(shell pkg-config --libs race)
ACE_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags ACE))
ACE_LIBS := $(shell pkg-config --libs ACE)
ACE_CXX ?= $(CXX) -std=c++11

C_TESTS := append arguments batches declared follow loading order packed processes records state strategies threads
PADDING_TESTS := $(foreach compiler,gcc clang,padding-$(compiler) padding98-$(compiler) typed-$(compiler))

STATEMENT_TESTS := printf printf98 printf_property fmt14 survival talker.so sink
FMT_CFLAGS := -DFMT_HEADER_ONLY

.PHONY: all ace fmt statements
all: $(addprefix bin/,$(C_TESTS) $(PADDING_TESTS) described11 described17 destructors wrapper batches-cpp declared-cpp append-static plugin.so) ace statements
statements: $(addprefix bin/,$(STATEMENT_TESTS))
fmt: bin/fmt20 bin/fmt_property
ace: $(addprefix bin/,backend blocks unaware)

bin/%: %.c
	$(CC) -std=c99 -pedantic $(COMMON) $(RACE_CFLAGS) $< -o $@ $(RACE_LIBS)

bin/%: %.cpp
	$(CXX) -std=c++11 -pedantic $(COMMON) $(RACE_CFLAGS) $< -o $@ $(RACE_LIBS)

bin/declared-cpp: declared.c
	$(CXX) -std=c++20 -pedantic $(COMMON) $(RACE_CFLAGS) -x c++ $< -o $@ $(RACE_LIBS)

bin/batches-cpp: batches.cpp
	$(CXX) -std=c++17 -pedantic $(COMMON) $(RACE_CFLAGS) $< -o $@ $(RACE_LIBS)

# Each compiler finds padding in a way of its own. Valgrind cannot read all of Clang's DWARF 5.
CXX_gcc := g++
CXX_clang := clang++
OPTIMIZED := -O2 -gdwarf-4 -pedantic $(COMMON) $(RACE_CFLAGS)

bin/padding-%: padding.c
	$* -std=c99 $(OPTIMIZED) $< -o $@ $(RACE_LIBS)

bin/padding98-%: padding.c
	$(CXX_$*) -std=c++98 $(filter-out -pedantic,$(OPTIMIZED)) -x c++ $< -o $@ $(RACE_LIBS)

bin/typed-%: typed.cpp
	$(CXX_$*) -std=c++11 $(OPTIMIZED) $< -o $@ $(RACE_LIBS)

bin/described11: described.cpp
	clang++ -std=c++11 $(OPTIMIZED) $< -o $@ $(RACE_LIBS)

bin/described17: described.cpp
	g++ -std=c++17 $(OPTIMIZED) $< -o $@ $(RACE_LIBS)

bin/%: ace/%.cpp
	$(ACE_CXX) $(COMMON) $(RACE_CFLAGS) $(ACE_CFLAGS) $< -o $@ $(RACE_LIBS) $(ACE_LIBS)

bin/append-static: append.c
	$(CC) -std=c99 $(COMMON) $(RACE_CFLAGS) $< -o $@ $(patsubst -lrace,-l:librace.a,$(shell pkg-config --static --libs race))

bin/plugin.so: plugin.c
	$(CC) -std=c99 -shared -fPIC $(COMMON) $(RACE_CFLAGS) $< -o $@ $(RACE_LIBS)

# Each syntax meets both compilers.
bin/printf: statements/printf.c
	gcc -std=c99 $(filter-out -pedantic,$(OPTIMIZED)) $< -o $@ $(RACE_LIBS)

bin/printf98: statements/printf.c
	clang++ -std=c++98 $(filter-out -pedantic,$(OPTIMIZED)) -x c++ $< -o $@ $(RACE_LIBS)

bin/printf_property: statements/printf_property.c
	$(CC) -std=c99 -pedantic $(COMMON) $(RACE_CFLAGS) $< -o $@ $(RACE_LIBS) -lm

bin/fmt14: statements/fmt.cpp
	g++ -std=c++14 $(OPTIMIZED) $< -o $@ $(RACE_LIBS)

bin/fmt20: statements/fmt.cpp
	clang++ -std=c++20 $(OPTIMIZED) -O0 $(FMT_CFLAGS) -DWITH_FMT $< -o $@ $(RACE_LIBS)

bin/fmt_property bin/survival: bin/%: statements/%.cpp
	$(CXX) -std=c++17 -pedantic $(COMMON) $(RACE_CFLAGS) $(FMT_CFLAGS) $< -o $@ $(RACE_LIBS)

bin/talker.so: statements/talker.cpp
	$(CXX) -std=c++14 -shared -fPIC $(COMMON) $(RACE_CFLAGS) $< -o $@ $(RACE_LIBS)

bin/sink: statements/sink.cpp
	$(CXX) -std=c++11 -pedantic $(COMMON) $(RACE_CFLAGS) $< -o $@ $(RACE_LIBS) $(shell pkg-config --cflags --libs spdlog)

bin/loading: RACE_LIBS := -ldl
bin/unaware: RACE_CFLAGS :=
bin/unaware: RACE_LIBS := -rdynamic
