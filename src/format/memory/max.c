/* `--level max`: the loop over entries, and how sites and frames are predicted. */
#include "format/memory/max.h"

#define FIRST_DOUBT (UINT32_C(1) << 25)

static uint32_t define_site(struct model *model, const struct nt_site_key *key)
{
    if (model->site_count == NT_SITE_LIMIT) {
        model->site_count = 1;
        memset(model->index.first, 0, sizeof model->index.first);
    }
    uint32_t number = model->site_count++;
    model->sites[number] = (struct site){.key = *key};
    nt_site_add(&model->index, key, number);
    return number;
}

static uint32_t summarise(uint64_t step, uint64_t jump, uint32_t shape)
{
    return (uint32_t)(mix_hash(step << 32 | shape, NT_MIN(jump, 64)) >> 52);
}

/* Spells out a key, which may be that of a known site. */
static uint32_t spell_site(struct model *model, const struct nt_site_key *actual)
{
    struct coder *coder = &model->coder;
    struct mixers *mixers = &model->mixers;
    const struct site *from = &model->sites[model->site];
    uint64_t recent = model->last_shapes;
    bool first = from->next[0] == 0;
    struct nt_site_key key;

    /* A return lands near its call, whose store to the stack the previous entry has just read. */
    const struct site *writer = &model->sites[model->writer];
    uint64_t jump = nt_zigzag((int64_t)(actual->pc - from->key.pc));
    uint64_t back = nt_zigzag((int64_t)(actual->pc - writer->key.pc));
    uint64_t choice[] = {mix_hash(1, recent & 0xffffff), mix_hash(2, from->key.pc),
                         mix_hash(3, (recent & 0xfff) * 2 + first)};
    bool returns =
        model->writer != 0 && code_mixed(coder, back < jump / 16, &mixers->known, choice, 3, 0);
    uint64_t base = returns ? writer->key.pc : from->key.pc;
    uint64_t kind = 16 + returns * 2 + first;
    uint64_t pc_contexts[] = {mix_hash(kind, 0), mix_hash(kind + 4, recent & 0xfff),
                              mix_hash(kind + 8, recent & 0xffffff), mix_hash(kind + 12, base),
                              mix_hash(kind + 16, recent & 0xffffffffffff)};
    jump = code_number(coder, returns ? back : jump, mixers->pc, pc_contexts, 5);
    key.pc = base + (uint64_t)nt_unzigzag(jump);

    uint64_t near = NT_MIN(jump, 256);
    uint64_t step_contexts[] = {mix_hash(40, near), mix_hash(41, near << 12 | (recent & 0xfff)),
                                mix_hash(42, near << 24 | (recent & 0xffffff)),
                                mix_hash(43, key.pc), mix_hash(key.pc, from->key.pc)};
    key.step = code_number(coder, actual->step, mixers->step, step_contexts, 5);

    near = near << 8 | NT_MIN(key.step, 255);
    uint64_t shape_contexts[] = {mix_hash(50, near), mix_hash(51, near << 12 | (recent & 0xfff)),
                                 mix_hash(52, near << 24 | (recent & 0xffffff)),
                                 mix_hash(53, key.pc * 2 + (key.step == 0)),
                                 mix_hash(54, from->key.shape)};
    /* The size goes last, so that the rarely changing cpu and flags make the number short. */
    uint32_t changed = actual->shape ^ (from->key.shape & 0xff0c0000);
    uint64_t shape = code_number(coder, (uint64_t)changed << 1 | actual->has_value, mixers->shape,
                                 shape_contexts, 5);
    key.shape = (uint32_t)(shape >> 1) ^ (from->key.shape & 0xff0c0000);
    key.has_value = shape & 1;

    uint32_t number = nt_site_find(&model->index, model->sites, sizeof(struct site), &key);
    return number ? number : define_site(model, &key);
}

static bool ask_site(struct model *model, const struct nt_site_key *actual, uint32_t candidate,
                     unsigned rank, uint32_t hinted)
{
    const struct site *from = &model->sites[model->site];
    uint64_t edge = ((uint64_t)model->site << 20 | candidate) << 24;
    unsigned hint = hinted == 0 ? 0 : 1 + (hinted == candidate);
    bool alone = from->next[1] == 0;
    uint64_t contexts[] = {
        mix_hash(edge + 1, from->turns & 0xffff),
        mix_hash(edge + 2, model->paths[0] + (model->outcomes & 15)),
        mix_hash(edge + 3, model->paths[1]),
        mix_hash(edge + 4, model->paths[2]),
        mix_hash(edge + 5, model->paths[3]),
        mix_hash(edge + 6,
                 model->trail[(int64_t)model->now - 1].numbers[0] ^ model->surprises[0][0] << 16),
        mix_hash(60 + hint, (NT_MIN(from->streak, 15) * 8 + rank) * 2 + alone),
    };
    return code_mixed(&model->coder, nt_site_key_equal(&model->sites[candidate].key, actual),
                      &model->mixers.successor[rank][alone], contexts, NT_COUNT(contexts), 0);
}

static void take_turn(struct model *model, struct site *from, uint32_t number)
{
    bool same = number == from->next[0];
    from->streak = same ? from->streak + (from->streak < UINT8_MAX) : 0;
    uint32_t moving = number;
    for (size_t i = 0; i < SUCCESSORS; i++) {
        uint32_t displaced = from->next[i];
        from->next[i] = moving;
        if ((moving = displaced) == number)
            break;
    }
    if (from->next[1] == 0)
        return;
    static const uint8_t shifts[PATHS] = {32, 13, 5, 2};
    uint64_t turn = mix_hash(number, 0);
    for (size_t i = 0; i < PATHS; i++)
        model->paths[i] = (model->paths[i] << shifts[i]) + (turn >> 20);
    from->turns = from->turns << 4 | (uint32_t)(turn >> 60);
}

static uint32_t code_site(struct model *model, const struct nt_site_key *actual)
{
    struct site *from = &model->sites[model->site];
    bool steady = from->streak >= STEADY && (from->next[1] == 0 || from->streak == UINT8_MAX);
    uint32_t number = from->next[0];
    if (steady && code_plain(&model->coder, nt_site_key_equal(&model->sites[number].key, actual),
                             &model->doubts[2][from->streak / 32])) {
        from->streak += from->streak < UINT8_MAX;
        return number;
    }
    uint64_t cause = model->writer ? model->writer : model->paths[1];
    uint32_t *destination = &model->destinations[mix_hash(model->site, cause) >> (64 - CELL_BITS)];
    uint32_t hinted = *destination;
    bool offered = steady && hinted == number;
    number = 0;
    for (unsigned rank = steady; !number && rank < SUCCESSORS && from->next[rank]; rank++) {
        offered |= hinted == from->next[rank];
        number = ask_site(model, actual, from->next[rank], rank, hinted) ? from->next[rank] : 0;
    }
    if (!number && hinted && !offered && from->next[SUCCESSORS - 1] &&
        ask_site(model, actual, hinted, SUCCESSORS, hinted))
        number = hinted;
    *destination = number = number ? number : spell_site(model, actual);
    take_turn(model, from, number);
    return number;
}

static uint32_t code_frame(struct model *model, uint64_t address, uint32_t actual)
{
    struct coder *coder = &model->coder;
    uint32_t shape = model->sites[model->site].key.shape;
    if (!(shape >> 16 & NT_ACCESS_PHYSICAL) && code_plain(coder, actual == 0, &model->doubts[3][0]))
        return 0;
    uint64_t page = address >> NT_PAGE_SHIFT;
    uint64_t hash = mix_hash(page, 0);
    __typeof__(model->frames[0]) *slot = &model->frames[hash >> (64 - FRAME_BITS)];
    if (slot->page == (uint32_t)hash + 1 &&
        code_plain(coder, actual == slot->frame, &model->doubts[3][1 + (address >> 63)]))
        return slot->frame;
    /* Kernels map much at a fixed distance, and hand out frames one after another. */
    uint32_t *distance = &model->frame_distances[address >> 63];
    uint64_t contexts[] = {mix_hash(70, address >> 36), mix_hash(71, address >> 21),
                           mix_hash(72, model->site)};
    uint64_t from_page = nt_zigzag((int32_t)(actual - (uint32_t)page - *distance));
    uint64_t from_last = nt_zigzag((int32_t)(actual - model->last_frame));
    bool fixed =
        code_mixed(coder, from_page <= from_last, &model->mixers.frame_known, contexts, 3, 0);
    for (size_t i = 0; i < NT_COUNT(contexts); i++)
        contexts[i] += (uint64_t)fixed << 16;
    uint64_t number =
        code_number(coder, fixed ? from_page : from_last, model->mixers.frame, contexts, 3);
    actual =
        (fixed ? (uint32_t)page + *distance : model->last_frame) + (uint32_t)nt_unzigzag(number);
    *distance = actual - (uint32_t)page;
    slot->page = (uint32_t)hash + 1;
    return slot->frame = model->last_frame = actual;
}

/* When decoding, `entry` comes in as zeroes. */
static void code_entry(struct model *model, struct nt_valued_access *entry, uint64_t last_cycle)
{
    struct nt_site_key key = nt_site_key_of(&entry->access, last_cycle, model->valued);
    uint64_t last_pc = model->sites[model->site].key.pc;
    model->site = code_site(model, &key);
    struct site *site = &model->sites[model->site];
    key = site->key;
    model->last_shapes = model->last_shapes << 12 |
                         summarise(key.step, nt_zigzag((int64_t)(key.pc - last_pc)), key.shape);

    struct trail *trail = &model->trail[model->now];
    uint64_t address = nt_memory_max_number(model, 0, entry->access.address);
    uint32_t frame = code_frame(model, address, entry->access.frame);
    uint64_t place = frame ? (uint64_t)frame << NT_PAGE_SHIFT | address % NT_PAGE_SIZE : address;
    struct cell *cell =
        &model->cells[(place / 4 + (mix_hash(place / 64, 0) >> 40)) % (1U << CELL_BITS)];
    if (cell->check != (uint32_t)place)
        *cell = (struct cell){.check = (uint32_t)place};
    *trail = (struct trail){{address, cell->content}};
    entry->value = key.has_value ? nt_memory_max_number(model, 1, entry->value) : 0;
    if (key.has_value)
        trail->numbers[1] = cell->content = entry->value;
    bool writes = key.shape >> 16 & NT_ACCESS_WRITE;
    model->writer = writes ? 0 : cell->writer;
    if (writes)
        cell->writer = model->site;
    site->seen_at = model->now++;
    nt_entry_fill(&entry->access, &key, last_cycle + key.step, address, frame);
}

/* Reads the entries if `out` is set, and otherwise writes them. */
static bool run_model(uint8_t *entries, size_t count, bool valued, struct nt_buffer *out,
                      struct nt_bytes *in, struct nt_error *error)
{
    void *memory = NULL;
    struct model *model =
        nt_memory_tables(sizeof *model + (MAX_BACK + count) * sizeof(struct trail), true, &memory);
    if (!model)
        return nt_fail_memory(error);
    model->coder.out = out;
    model->coder.in = in;
    model->valued = valued;
    model->trail = (struct trail *)(model + 1) + MAX_BACK;
    model->site_count = 1;
    coder_start(&model->coder);
    for (size_t i = 0; i < sizeof model->mixers; i += sizeof(struct mixer))
        mixer_start((void *)((uint8_t *)&model->mixers + i));
    for (size_t i = 0; i < sizeof model->doubts / sizeof model->doubts[0][0]; i++)
        model->doubts[i / 8][i % 8] = FIRST_DOUBT;

    size_t entry_size = valued ? sizeof(struct nt_valued_access) : sizeof(struct nt_access);
    uint64_t cycle = 0;
    for (size_t i = 0; i < count && (out || !in->failed); i++) {
        struct nt_valued_access entry = {0};
        if (out)
            memcpy(&entry, entries + i * entry_size, entry_size);
        code_entry(model, &entry, cycle);
        cycle = entry.access.cycle;
        if (!out)
            memcpy(entries + i * entry_size, &entry, entry_size);
    }
    if (out)
        coder_finish(&model->coder);
    free(memory);
    return out || !in->failed || nt_memory_damaged(error);
}

bool nt_memory_max_encode(const void *entries, size_t count, bool valued, struct nt_buffer *out,
                          struct nt_error *error)
{
    return run_model((void *)entries, count, valued, out, NULL, error);
}

bool nt_memory_max_decode(struct nt_bytes *in, void *entries, size_t count, bool valued,
                          struct nt_error *error)
{
    return run_model(entries, count, valued, NULL, in, error);
}
