/* Letters and spaces as in the C locale. The program may have chosen one in which I is not the capital of i. */
#pragma once
#include "base/util.h"

static inline char ascii_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

static inline char ascii_upper(char letter)
{
    return (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
}

static inline bool ascii_is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

static inline bool ascii_is_space(char letter)
{
    return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

/* Whether `text` begins with the `length` letters at `start`, in any case. */
static inline bool ascii_begins_with(const char *text, const char *start, size_t length)
{
    while (length && *text && ascii_lower(*text) == ascii_lower(*start))
        text++, start++, length--;
    return length == 0;
}

static inline bool ascii_equals(const char *text, const char *word)
{
    return ascii_begins_with(text, word, strlen(word)) && !text[strlen(word)];
}
