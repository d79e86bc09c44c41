#include "runtime/types/btf_scan.h"

#include "runtime/base/text.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Before Linux 6.16 it cannot be mapped, and each read gives one page. */
static void *read_whole(int fd, size_t size)
{
    char *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    ssize_t got = 1;
    for (size_t done = 0; bytes != MAP_FAILED && done < size && got > 0; done += (size_t)got)
        got = read(fd, bytes + done, size - done);
    if (got > 0)
        return bytes;
    munmap(bytes, size);
    return MAP_FAILED;
}

static const char *name_at(const struct btf_file *file, __u32 offset)
{
    const struct btf_header *header = file->bytes;
    return (const char *)file->bytes + header->hdr_len + header->str_off + offset;
}

static const struct btf_type *type_at(const struct btf_file *file, size_t word)
{
    const struct btf_header *header = file->bytes;
    const __u32 *words = (const __u32 *)file->bytes + (header->hdr_len + header->type_off) / 4;
    return word < header->type_len / 4 ? (const struct btf_type *)(words + word) : NULL;
}

/* A kind that is newer than this table ends the file for us. */
static size_t words_in(const struct btf_type *type)
{
    /* The words after a type's own three: a fixed number, and a number for each of its items. */
    static const unsigned char tails[][2] = {
        [BTF_KIND_INT] = { 1, 0 },      [BTF_KIND_ARRAY] = { 3, 0 },
        [BTF_KIND_STRUCT] = { 0, 3 },   [BTF_KIND_UNION] = { 0, 3 },
        [BTF_KIND_ENUM] = { 0, 2 },     [BTF_KIND_FUNC_PROTO] = { 0, 2 },
        [BTF_KIND_VAR] = { 1, 0 },      [BTF_KIND_DATASEC] = { 0, 3 },
        [BTF_KIND_DECL_TAG] = { 1, 0 }, [BTF_KIND_ENUM64] = { 0, 3 },
    };
    unsigned kind = btf_kind(type);
    return kind < ARRAY_LENGTH(tails)
               ? 3u + tails[kind][0] + (size_t)tails[kind][1] * btf_vlen(type)
               : INT32_MAX;
}

static void mark(struct btf_file *file)
{
    const struct btf_type *type;
    size_t word = 0;
    file->spacing = (unsigned)(file->size / sizeof *type / ARRAY_LENGTH(file->marks)) + 1;
    while (type_at(file, word)) {
        file->marks[file->mark_count++] = (unsigned)word;
        for (unsigned i = 0; i < file->spacing && (type = type_at(file, word)); i++)
            word += words_in(type);
    }
}

bool btf_file_open(struct btf_file *file)
{
    int fd = file->bytes ? -1 : open(KERNEL_BTF_PATH, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return file->bytes;
    struct stat status;
    size_t size = fstat(fd, &status) ? 0 : (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    bytes = bytes == MAP_FAILED ? read_whole(fd, size) : bytes;
    close(fd);
    if (bytes == MAP_FAILED)
        return false;
    *file = (struct btf_file){ .bytes = bytes, .size = size };
    mark(file);
    return true;
}

void btf_file_borrow(struct btf_file *file, void *bytes, size_t size)
{
    *file = (struct btf_file){ .bytes = bytes, .size = size, .is_borrowed = true };
    mark(file);
}

void btf_file_close(struct btf_file *file)
{
    if (file->is_borrowed)
        return;
    if (file->bytes)
        munmap(file->bytes, file->size);
    file->bytes = NULL;
}

static const struct btf_type *type_with_id(const struct btf_file *file, unsigned id)
{
    if (!id || (id - 1) / file->spacing >= file->mark_count)
        return NULL;
    size_t word = file->marks[(id - 1) / file->spacing];
    for (unsigned left = (id - 1) % file->spacing; left && type_at(file, word); left--)
        word += words_in(type_at(file, word));
    return type_at(file, word);
}

static int search(const struct btf_file *file, unsigned first_mark, unsigned marks,
                  const char *name, unsigned kind)
{
    size_t word = file->marks[first_mark];
    const struct btf_type *type;
    for (unsigned i = 0; i < marks * file->spacing && (type = type_at(file, word));
         i++, word += words_in(type))
        if (btf_kind(type) == kind && same_string(name, name_at(file, type->name_off)))
            return (int)(first_mark * file->spacing + i + 1);
    return -1;
}

/* Newer kernels sort their types by name. With any other, the first try misses. */
int btf_file_find(const struct btf_file *file, const char *name, unsigned kind)
{
    unsigned low = 0;
    for (unsigned high = file->mark_count; high - low > 1;) {
        unsigned middle = (low + high) / 2;
        if (strcmp(name_at(file, type_at(file, file->marks[middle])->name_off), name) < 0)
            low = middle;
        else
            high = middle;
    }
    int id = search(file, low, 2, name, kind);
    return id < 0 ? search(file, 0, file->mark_count, name, kind) : id;
}

static int member_offset(const struct btf_file *file, const struct btf_type *type,
                         const char *wanted)
{
    unsigned count = type && btf_is_composite(type) ? btf_vlen(type) : 0;
    for (unsigned i = 0; i < count; i++)
        if (!strcmp(name_at(file, btf_members(type)[i].name_off), wanted))
            return (int)(btf_member_bit_offset(type, i) / 8);
    /* Randomised layouts wrap their members in an anonymous struct. */
    for (unsigned i = 0; i < count; i++) {
        struct btf_member member = btf_members(type)[i];
        int inner =
            member.name_off ? -1 : member_offset(file, type_with_id(file, member.type), wanted);
        if (inner >= 0)
            return (int)(btf_member_bit_offset(type, i) / 8) + inner;
    }
    return -1;
}

int btf_file_size(const struct btf_file *file, const char *structure)
{
    int id = btf_file_find(file, structure, BTF_KIND_STRUCT);
    const struct btf_type *type = id < 0 ? NULL : type_with_id(file, (unsigned)id);
    return type ? (int)type->size : -1;
}

int btf_file_offset(const struct btf_file *file, const char *structure, const char *member)
{
    int id = btf_file_find(file, structure, BTF_KIND_STRUCT);
    return id < 0 ? -1 : member_offset(file, type_with_id(file, (unsigned)id), member);
}
