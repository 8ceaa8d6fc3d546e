/* The parts of stable names. */
#include "model/names.h"

#include "base/buffer.h"
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static int set_up(void **state) {
    *state = pdb_pool_new(NULL);
    return 0;
}

static int tear_down(void **state) {
    pdb_pool_free(*state);
    return 0;
}

static void names_split_into_package_type_and_function(void **state) {
    static const char *const cases[][2] = {
        {"main.main", "main||main"},
        {"net/http.(*conn).serve", "net/http|conn|serve"},
        {"net/http.HandlerFunc.ServeHTTP", "net/http|HandlerFunc|ServeHTTP"},
        {"net/http.serverHandler.ServeHTTP", "net/http|serverHandler|ServeHTTP"},
        {"example.com/a/b.Open", "example.com/a/b||Open"},
        {"example.com/Shop/Cart.Open", "example.com/Shop/Cart||Open"},
        {"main.Run.func1.2", "main||Run.func1.2"},
        {"main.Run.func1", "main||Run.func1"},
        {"main.(*Shop).Pay.func1", "main|Shop|Pay.func1"},
        {"main.glob..func4", "main||glob..func4"},
        {"slices.Sort[go.shape.[]example.com/a.T]", "slices||Sort"},
        {"main.(*Cache[...]).Put", "main|Cache|Put"},
        {"main.Pair[go.shape.int].Swap", "main|Pair|Swap"},
        {"java.util.HashMap$Node.<init>", "java.util|HashMap$Node|<init>"},
        {"java/util/HashMap.get", "java/util|HashMap|get"},
        {"java/util/HashMap:.get", "java/util|HashMap|get"},
        {"a.Shop.pay(java.lang.String)", "a|Shop|pay"},
        {"Shop.pay", "|Shop|pay"},
        {"shop::store::Cart::add", "shop::store|Cart|add"},
        {"shop::checksum(std::string const&)", "shop||checksum"},
        {"std::vector<a::B>::push_back", "std|vector|push_back"},
        {"void std::sort<a::B*>(a::B*, a::B*)", "std||sort"},
        {"shop::Cart::operator<<", "shop|Cart|operator<<"},
        {"shop::Cart::operator()", "shop|Cart|operator()"},
        {"(anonymous namespace)::Cart::add", "(anonymous namespace)|Cart|add"},
        {"<shop::Cart as core::ops::Drop>::drop", "shop|Cart|drop"},
        {"shop::pay::{{closure}}", "shop||pay::{{closure}}"},
        {"Cart.add (shop/cart.py)", "shop/cart.py|Cart|add"},
        {"(anonymous) (file:///app.js:3)", "file:///app.js||(anonymous)"},
        {"(anonymous) (min.js:1:19)", "min.js||(anonymous)"},
        {"Shop.Web!CartController.Get", "Shop.Web|CartController|Get"},
        {"memcpy", "||memcpy"},
        {"copy_page.isra.0", "||copy_page.isra.0"},
        {"[libc.so.6]", "||[libc.so.6]"},
        {"::", "||::"},
        {".", "||."},
    };
    pdb_pool *pool = *state;
    for (size_t index = 0; index < PDB_COUNT(cases); index++) {
        pdb_name_parts parts = pdb_split_name(pool, cases[index][0]);
        assert_string_equal(pdb_format(pool, "%s|%s|%s", parts.package, parts.type, parts.function), cases[index][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_split_into_package_type_and_function),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
