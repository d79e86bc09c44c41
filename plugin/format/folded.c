/* `outer;inner 42`, as FlameGraph and speedscope read it. A comparison has the old weight first. */
#include "plugin/format/tree.h"

/* Readers would take a number at the end of a line's last name for a weight. */
static void write_name(FILE *out, const char *name)
{
    for (const char *c = name; *c; c++) {
        bool starts_number = *c == ' ' && !c[1 + strspn(c + 1, " .0123456789")];
        if (*c == ';' || starts_number)
            fprintf(out, "\\x%02x", *c);
        else
            putc_unlocked(*c, out);
    }
}

static void write_path(FILE *out, const struct tree *tree, const struct step *step)
{
    if (step->parent) {
        write_path(out, tree, &tree->steps.items[step->parent]);
        fputc(';', out);
    }
    write_name(out, step->name);
    if (step->is_inlined)
        fputs("_[i]", out);
    else if (step->kind == STEP_KERNEL || step->kind == STEP_MODULE)
        fputs("_[k]", out);
}

static void write_folded(struct writer *w)
{
    struct tree tree = tree_build(w, NULL);
    vec_each (step, &tree.steps) {
        if (step->weight == 0 && step->base == 0)
            continue;
        write_path(w->out, &tree, step);
        if (tree.is_comparison) {
            fputc(' ', w->out);
            format_write_number(w->out, step->base);
        }
        fputc(' ', w->out);
        format_write_number(w->out, step->weight);
        fputc('\n', w->out);
    }
}

static int write_document(FILE *out, const struct kl_document *document)
{
    return writer_run(out, document, write_folded);
}

const struct kl_format format_folded = { "folded", ".folded", .write_document = write_document };
