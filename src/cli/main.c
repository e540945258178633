/* The program's entry point. */
#include "cli/cli.h"

int main(int argc, char **argv)
{
    return nt_cli_main(argc, argv);
}
