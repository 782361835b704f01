"""Names that do not fit the text's tables lose what says least."""

import pytest

from support.run import c2c
from support.saved import finding, save

ARGUMENTS = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"


@pytest.mark.parametrize("function, shown", [
    (f"moodycamel::Queue<{ARGUMENTS}, 512>::enqueue", "moodycamel::Queue<...>::enqueue"),
    (f"Queue::put({ARGUMENTS} const&)", "Queue::put(std::basic_string<...> const&)"),
    (f"Queue::put({', '.join(['unsigned long'] * 6)})", "Queue::put(...)"),
    (f"moodycamel::ReaderWriterQueue<{ARGUMENTS}>::inner_enqueue<0, {ARGUMENTS} const&>",
     "moodycamel::ReaderWriterQueue<...>::inner_enqueue<...>"),
    (f"Sorted<{ARGUMENTS}>::operator<", "Sorted<...>::operator<"),
    ("a_rather_long_outer_namespace::and_a_long_inner_namespace::Pool::take", "and_a_long_inner_namespace::Pool::take"),
])
def test_a_long_function_keeps_its_own_name(function, shown):
    text = c2c("explain", "-i", save("saved.json", finding(fields=None, functions=(function, "g")))).stdout
    assert f"  {shown}  queue.c:10\n" in text


@pytest.mark.parametrize("length", [30, 45, 90])
def test_a_name_that_cannot_be_simplified_is_never_cut(length):
    field, function = "f" * length, "g" * length
    text = c2c("explain", "-i", save("saved.json", finding("q", fields=(field, "b"), functions=(function, "h")))).stdout
    assert f" q.{field}" in text and function in "".join(text.split()) and ".." not in text
    assert max(map(len, text.splitlines())) <= 100
