#include "jobfile/rsl_values.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ductile::jobfile::rsl {
namespace {

constexpr double megabyte = 1 << 20;

/// These concern a grid's own services, or limits that a job which keeps them does not notice.
bool is_harmless(std::string_view name) {
    return is_one_of(name, {"acl",
                            "architecture",
                            "benchmarks",
                            "cache",
                            "credentialserver",
                            "cputime",
                            "disk",
                            "expiration",
                            "ftpthreads",
                            "gasscache",
                            "gmlog",
                            "grammyjob",
                            "gridtime",
                            "jobreport",
                            "lifetime",
                            "loglevel",
                            "logpattern",
                            "maxcputime",
                            "middleware",
                            "nodeaccess",
                            "notify",
                            "opsys",
                            "priority",
                            "proxytimeout",
                            "remoteiourl",
                            "rerun",
                            "savejobdescription",
                            "savestate",
                            "subjobcommstype",
                            "subjobstarttype",
                            "twophase"});
}

class Request {
public:
    Request(const std::vector<const Relation*>& relations, const Surroundings& surroundings)
        : unread_(relations), surroundings_(surroundings) {}

    Description read(Dialect dialect) {
        take("rslsubstitution");
        read_command();
        read_counts();
        read_activation(dialect);
        read_limits();
        read_names();
        read_streams();
        read_globus_staging();
        read_arc_staging();
        for (const Relation* relation : unread_) {
            const std::string name = excerpt(relation->spelling);
            if (!is_harmless(relation->name))
                refuse(relation->place, fmt::format("the attribute {} is not supported", name));
            job_.warn(relation->place, name + " is ignored");
        }
        job_.programs.push_back(std::move(program_));
        return std::move(job_);
    }

private:
    std::vector<const Relation*> take(std::string_view name) {
        const auto has_name = [name](const Relation* relation) { return relation->name == name; };
        std::vector<const Relation*> taken;
        std::ranges::copy_if(unread_, std::back_inserter(taken), has_name);
        std::erase_if(unread_, has_name);
        return taken;
    }

    /// The only relation with any of these names.
    const Relation* take_one(std::initializer_list<std::string_view> names) {
        const Relation* found = nullptr;
        for (const std::string_view name : names) {
            for (const Relation* relation : take(name)) {
                if (found != nullptr) {
                    refuse(relation->place, fmt::format("{} says again what {} says on line {}", relation->spelling,
                                                        found->spelling, found->place.line));
                }
                found = relation;
            }
        }
        return found;
    }

    std::optional<Word> take_word(std::initializer_list<std::string_view> names) {
        const Relation* const relation = take_one(names);
        return relation == nullptr ? std::nullopt : std::optional(only_word(*relation));
    }

    std::vector<Pair> take_pairs(std::string_view name) {
        std::vector<Pair> all;
        for (const Relation* relation : take(name)) std::ranges::move(pairs_of(*relation), std::back_inserter(all));
        return all;
    }

    std::vector<Word> take_words(std::string_view name) {
        std::vector<Word> all;
        for (const Relation* relation : take(name)) std::ranges::move(words_of(*relation), std::back_inserter(all));
        return all;
    }

    void read_command() {
        const auto executable = take_word({"executable"});
        program_.command.push_back(executable ? name_or_url(*executable) : "");
        if (const Relation* const arguments = take_one({"arguments"})) {
            for (const Word& word : words_of(*arguments)) program_.command.push_back(word.text);
        }
        if (const auto word = take_word({"directory"}))
            program_.settings.push_back(word->as("--directory", name_or_url(*word)));
        for (const auto& [name, value] : take_pairs("environment")) add_variable(program_, name, value.text);
        for (const Word& folder : take_words("librarypath")) {
            std::string& path = program_.environment["LD_LIBRARY_PATH"];
            path += (path.empty() ? "" : ":") + folder.text;
        }
        if (const auto user = take_word({"username"}); user && user->text != surroundings_.user) {
            user->reject("is another account; a job runs as the user who starts it");
        }
        if (const auto word = take_word({"dryrun"})) job_.is_dry_run = to_truth(*word);
    }

    void read_counts() {
        const auto count = to_sizes(take("count"), "-n");
        auto nodes = to_sizes(take("hostcount"), "--nodes");
        auto per_node = to_sizes(take("countpernode"), "--processes-per-node");
        if (count && nodes && nodes->value != "1" && !per_node) {
            job_.warn(nodes->place,
                      fmt::format("count is read as {} processes in all, over {} nodes; some Globus sites "
                                  "read it as those on each",
                                  count->value, nodes->value));
        }
        if (per_node && !count && !nodes) nodes = Setting{"--nodes", "1"};
        if (count || !nodes) program_.settings.push_back(count.value_or(Setting{"-n", "1"}));
        if (nodes && !count && !per_node) per_node = Setting{"--processes-per-node", "1"};
        if (nodes) job_.settings.push_back(*nodes);
        if (per_node) job_.settings.push_back(*per_node);
        const auto is_range = [](const std::optional<Setting>& sizes) {
            return sizes && sizes->value.find_first_of(".,") != std::string::npos;
        };
        if (is_range(count) || is_range(nodes) || is_range(per_node)) job_.settings.push_back({"--keep-size"});
        if (const auto word = take_word({"exclusiveexecution"}); word && to_truth(*word)) {
            job_.settings.push_back(word->as("--exclusive", ""));
        }
    }

    void read_activation(Dialect dialect) {
        const auto word = take_word({"jobtype"});
        if (!word) {
            job_.settings.push_back({"--activation", dialect == Dialect::arc ? "single" : "multi"});
            const Setting* const count = find(program_.settings, "-n");
            if (count == nullptr || count->value == "1") return;
            return job_.warn(count->place,
                             dialect == Dialect::arc
                                 ? "there is no jobType, so one process gets all the slots, as in ARC"
                                 : "there is no jobType, so each slot gets a plain process, as in Globus");
        }
        static const std::map<std::string, std::string> activations{{"single", "single"},
                                                                    {"multiple", "multi"},
                                                                    {"multi", "multi"},
                                                                    {"mpi", "mpi"},
                                                                    {"mpirun", "mpi"},
                                                                    {"condor", "multi"},
                                                                    {"spreadsingle", "spreadsingle"}};
        const auto found = activations.find(lower_case(word->text));
        if (found == activations.end()) word->reject("is not one of single, multiple, mpi, condor, spreadsingle");
        job_.settings.push_back(word->as("--activation", found->second));
        if (found->first == "condor") job_.settings.push_back(word->as("--scheduler", "htcondor"));
    }

    void read_limits() {
        const auto wall_time = take_word({"maxwalltime", "walltime"});
        const auto any_time = take_word({"maxtime"});
        if (wall_time && any_time) job_.warn(any_time->place, any_time->name + " is ignored");
        if (const auto& word = wall_time ? wall_time : any_time) {
            job_.settings.push_back(word->as("--wall-time", to_time(*word, to_seconds(*word))));
        }
        // A job that has its least memory can run, so that is what to ask for.
        const Relation* const least = take_one({"minmemory", "memory"});
        const Relation* const most = take_one({"maxmemory"});
        if (least != nullptr && most != nullptr) job_.warn(most->place, most->spelling + " is ignored");
        if (const Relation* const memory = least != nullptr ? least : most) {
            Relation exact = *memory;
            if (exact.operation == ">=") exact.operation = "=";
            const Word word = only_word(exact);
            if (word.text.find_first_of("BKMGTbkmgt") != std::string::npos)
                word.reject("is not a number of MiB; write it without a unit");
            job_.settings.push_back(word.as("--memory-per-process", to_bytes(word, to_number(word) * megabyte)));
        }
    }

    void read_names() {
        if (const auto word = take_word({"jobname", "name"}); word && !word->text.empty())
            job_.settings.push_back(to_name(*word, "--name", job_));
        if (const auto word = take_word({"label"}); word && !word->text.empty())
            program_.settings.push_back(to_name(*word, "--group", job_));
        if (const auto word = take_word({"queue"})) job_.queue = word->as("", word->text);
        if (const auto word = take_word({"project"})) job_.project = word->as("", word->text);
        if (const auto word = take_word({"resourcemanagercontact"})) {
            job_.warn(word->place, word->name + " is ignored: the job runs where the flags of `ductile run` say");
        }
    }

    void read_streams() {
        Files& files = job_.files;
        if (const auto word = take_word({"stdin"})) files.input = name_or_url(*word);
        if (const auto word = take_word({"stdout"})) files.output = name_or_url(*word);
        if (const auto word = take_word({"stderr"})) files.error = name_or_url(*word);
        if (const auto join = take_word({"join"}); join && to_truth(*join)) {
            if (files.output.empty()) files.output = files.error;
            files.error = files.output;
        }
    }

    std::string outside(const Word& word) const { return path_in(surroundings_.directory, to_path(word)); }

    void read_globus_staging() {
        for (const std::string_view name : {"filestagein", "filestageinshared"}) {
            for (const auto& [source, file] : take_pairs(name))
                job_.stage(file.place, {.file = name_or_url(file), .source = outside(source)});
        }
        for (const auto& [file, target] : take_pairs("filestageout"))
            job_.stage(file.place, {.file = name_or_url(file), .target = outside(target)});
        for (const Word& file : take_words("filecleanup"))
            job_.stage(file.place, {.file = name_or_url(file), .delete_at_end = true});
    }

    /// An empty place stands for the file of that name where the job is submitted.
    void read_arc_staging() {
        for (const auto& [file, source] : take_pairs("inputfiles")) {
            job_.stage(file.place, {.file = name_or_url(file), .source = outside(source.text.empty() ? file : source)});
        }
        for (const auto& [file, target] : take_pairs("outputfiles")) {
            if (file.text.starts_with('@')) file.reject("names a list of files, which is not supported");
            if (!target.text.empty())
                job_.stage(file.place, {.file = file.text == "/" ? "." : name_or_url(file), .target = outside(target)});
        }
        for (const Word& file : take_words("executables"))
            job_.stage(file.place, {.file = name_or_url(file), .is_executable = true});
    }

    std::vector<const Relation*> unread_;
    const Surroundings& surroundings_;
    Description job_;
    Program program_;
};

}  // namespace

Description read_request(const std::vector<const Relation*>& relations, Dialect dialect,
                         const Surroundings& surroundings) {
    return Request(relations, surroundings).read(dialect);
}

}  // namespace ductile::jobfile::rsl
