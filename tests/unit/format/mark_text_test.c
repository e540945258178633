/* Rendering a marker's message from a format and arguments that nobody has checked. */
#include "support/test.h"

#include "format/mark_text.h"

#define NUMBER(tag, low) tag low "\0\0\0\0\0\0\0"

static void expect(const char *format, const char *bytes, size_t size, const char *expected)
{
    char text[24];
    struct nt_blob blob = {bytes, (uint32_t)size};
    assert_int_equal(nt_mark_render(format, &blob, text, sizeof text), strlen(expected));
    assert_string_equal(text, expected);
}
#define EXPECT(format, bytes, expected) expect(format, bytes, sizeof(bytes) - 1, expected)

TEST(arguments_fill_their_conversions)
{
    EXPECT("%03d %#x", NUMBER("i", "\7") NUMBER("u", "\377"), "007 0xff");
    EXPECT("[%-4s]", "s\2hi", "[hi  ]");
    EXPECT("100%%", "", "100%");
}

TEST(a_conversion_with_no_argument_of_its_type_is_copied)
{
    EXPECT("%f", NUMBER("i", "\7"), "%f");
    EXPECT("%d %d", NUMBER("i", "\7"), "7 %d");
    EXPECT("%s", "s\11short", "%s");
    EXPECT("%1$s %", "s\2hi", "%1$s %");
}

TEST(a_long_message_is_cut)
{
    EXPECT("%-999999999s|", "s\2hi", "hi                     ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_fill_their_conversions),
        cmocka_unit_test(a_conversion_with_no_argument_of_its_type_is_copied),
        cmocka_unit_test(a_long_message_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
