#include "cli/cli.h"

int nt_cli_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    return NT_EXIT_USAGE;
}
