/* Questions about all of a subtree. */
#include "runtime/oneliner/syntax/syntax.h"

bool node_contains(const struct node *node, bool (*test)(const struct node *))
{
    if (!node)
        return false;
    if (test(node))
        return true;
    vec_each (item, &node->items)
        if (node_contains(*item, test))
            return true;
    return node_contains(node->condition, test) || node_contains(node->left, test) ||
           node_contains(node->right, test);
}

static bool is_return(const struct node *node)
{
    return node->kind == NODE_RETURN;
}

bool node_jumps_out(const struct node *node)
{
    if (!node)
        return false;
    if (node->kind == NODE_WHILE || node->kind == NODE_UNROLL || node->kind == NODE_FOR)
        return node_contains(node, is_return);
    if (node->kind == NODE_RETURN || node->kind == NODE_BREAK || node->kind == NODE_CONTINUE)
        return true;
    vec_each (item, &node->items)
        if (node_jumps_out(*item))
            return true;
    return node_jumps_out(node->condition) || node_jumps_out(node->left) ||
           node_jumps_out(node->right);
}
