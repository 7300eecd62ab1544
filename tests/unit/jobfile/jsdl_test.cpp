#include "jobfile/jsdl.hpp"

#include <gtest/gtest.h>

#include <random>

#include "jobfile/overrides.hpp"
#include "support.hpp"

namespace ductile::jobfile {
namespace {

std::string tag(const std::string& name, const std::string& content) {
    return "<" + name + ">" + content + "</" + name.substr(0, name.find(' ')) + ">";
}

/// `rest` starts on line 2.
std::string document(const std::string& rest, const std::string& application = "",
                     const std::string& kind = "POSIXApplication") {
    return tag(
        "JobDefinition xmlns='http://schemas.ggf.org/jsdl/2005/11/jsdl' xmlns:d='urn:ductile:jsdl:1' xmlns:x='urn:x'",
        tag("JobDescription", tag("Application", tag(kind, tag("Executable", "a") + application)) + "\n" + rest));
}
std::string with_cpus(const std::string& range) { return document(tag("Resources", tag("TotalCPUCount", range))); }
std::string cpus(const std::string& range) { return find(read(with_cpus(range)).settings, "--cpus")->value; }

TEST(Jsdl, RangeValuesBecomeSizes) {
    EXPECT_EQ(cpus("<Exact> 4.0 </Exact><Exact>1e1</Exact>"), "4,10");
    EXPECT_EQ(cpus("<Exact epsilon='1.5'>4</Exact>"), "3..5");
    EXPECT_EQ(cpus("<UpperBoundedRange>8.0</UpperBoundedRange>"), "1..8");
    EXPECT_EQ(cpus("<LowerBoundedRange exclusiveBound='true'>2</LowerBoundedRange>"), "3..");
    EXPECT_EQ(cpus("<Exact>1</Exact><Range><UpperBound>INF</UpperBound><LowerBound>3.5</LowerBound></Range>"), "1,4..");
    EXPECT_REFUSED(with_cpus("<Exact>2.5</Exact>"), "line 2, column 12: TotalCPUCount allows no whole number");
    EXPECT_REFUSED(with_cpus("<Exact>NaN</Exact>"), "'NaN' is not a number");
    const std::string pair = "<LowerBoundedRange>2</LowerBoundedRange><UpperBoundedRange>8</UpperBoundedRange>";
    EXPECT_EQ(cpus(pair), "2..8");
    EXPECT_EQ(read(with_cpus(pair)).warnings.size(), 1U);
}

TEST(Jsdl, EachApplicationHasItsActivation) {
    EXPECT_EQ(options_of(read(document(""))), "--activation=single --keep-size : -n=1");
    EXPECT_EQ(options_of(read(document("", "", "HPCProfileApplication"))), "--activation=single --keep-size : -n=1");
    EXPECT_EQ(
        options_of(read(document("", "<ProcessorCount>8</ProcessorCount>", "MPIApplication xmlns='urn:gridsam:mpi'"))),
        "--keep-size : -n=8");
    EXPECT_EQ(options_of(read(
                  document("<d:Resizable/><d:TileSize>2</d:TileSize><d:Scheduler>Slurm</d:Scheduler>",
                           "<NumberOfProcesses actualTotalCPUCount='true'/><ThreadsPerProcess>2</ThreadsPerProcess>",
                           "SPMDApplication"))),
              "--scheduler=slurm --threads-per-process=2 --tile=2 :");
}

TEST(Jsdl, AMemoryLimitDoesNotCountForEachSlotOfOneProcess) {
    const std::string limit = tag("MemoryLimit", "100");
    const auto resources = [](const char* bytes) { return tag("Resources", tag("IndividualPhysicalMemory", bytes)); };
    EXPECT_EQ(options_of(read(document(resources("50"), limit))),
              "--activation=single --keep-size --memory-per-node=100B : -n=1");
    EXPECT_EQ(find(read(document(resources("200"), limit)).settings, "--memory-per-node")->value, "200B");
    EXPECT_EQ(options_of(read(document("", limit, "SPMDApplication"))), "--keep-size --memory-per-process=100B :");
}

TEST(Jsdl, NoAttributeIsPassedOverInSilence) {
    EXPECT_REFUSED(document("", "<Environment name='A' value='b'/>"), "Environment has no attribute value");
    EXPECT_EQ(read(with_cpus("<UpperBoundedRange id='a' exclusive='true'>8</UpperBoundedRange>")).warnings,
              Words{"line 2, column 27: the attribute exclusive of UpperBoundedRange is ignored"});
}

TEST(Jsdl, AnySpellingGivesTheSameJob) {
    for (unsigned seed = 0; seed < 200; ++seed) {
        std::mt19937 random(seed);
        const auto pick = [&random](const Words& choices) { return choices[random() % choices.size()]; };
        const std::string blank = pick({"", "\r\n  ", "\n\t", "<!-- it's a comment -->"});
        const auto element = [&](const std::string& space, const std::string& name, Words parts) {
            std::ranges::shuffle(parts, random);
            const std::string prefix = pick({"", "ns2", "p"});
            const std::string uri = "='http://schemas." + pick({"ggf", "ogf"}) + ".org/jsdl/" + space + "'";
            const std::string declaration = prefix.empty() ? "xmlns" : "xmlns:" + prefix;
            const std::string qualifier = prefix.empty() ? "" : prefix + ":";
            return tag(join(Words{qualifier + name, declaration + uri}, " "), join(parts, blank));
        };
        const std::string core = "2005/11/jsdl";
        const std::string posix = "2005/11/jsdl-posix";
        const std::string spmd = "2007/02/jsdl-spmd";
        const std::string four = pick({"4", "4.0", " 4 ", "\r\n4e0\r\n", "+4"});
        const std::string application =
            element(spmd, "SPMDApplication",
                    {element(posix, "Executable", {"a"}),
                     element(posix, "Argument", {pick({"b &lt;c", "<![CDATA[b <c]]>", "\r\n  b &#60;c\r\n"})}),
                     element(posix, "WallTimeLimit", {"60"}), element(spmd, "NumberOfProcesses", {four})});
        const std::string resources = element(core, "Resources",
                                              {element(core, "IndividualCPUCount", {element(core, "Exact", {four})}),
                                               element(core, "ExclusiveExecution", {pick({"true", "1"})})});
        const Description job =
            read(pick({"", "\xef\xbb\xbf"}) + pick({"", "<?xml version='1.0'?>\r\n"}) +
                 element(core, "JobDefinition",
                         {element(core, "JobDescription", {element(core, "Application", {application}), resources})}));
        ASSERT_EQ(options_of(job), "--cpus-per-node=4 --exclusive --keep-size --wall-time=60s : -n=4")
            << "seed " << seed;
        ASSERT_EQ(job.programs.at(0).command, (Words{"a", "b <c"})) << "seed " << seed;
        ASSERT_EQ(job.warnings, Words{}) << "seed " << seed;
    }
}

TEST(Jsdl, RefusesWhatWouldChangeTheResultAndWarnsOfTheRest) {
    EXPECT_REFUSED(document("<Sweep xmlns='http://schemas.ogf.org/jsdl/2009/03/sweep'/>"),
                   "line 2, column 1: Sweep is a parameter sweep");
    EXPECT_REFUSED(
        document("<DataStaging><FileName>f</FileName><Source><URI>http://host.invalid/f</URI></Source></DataStaging>"),
        "line 2, column 44: URI: 'http://host.invalid/f' is a remote URL");
    EXPECT_REFUSED(document("", "<Argumnet>b</Argumnet>"), "Argumnet is not supported in POSIXApplication");
    EXPECT_REFUSED(document(tag("Resources", tag("CandidateHosts", tag("HostName", "a,b")))), "is not one host's name");
    EXPECT_REFUSED(document("<x:Resources/>"), "Resources of urn:x is not supported");
    EXPECT_REFUSED(document("", "<UserName>you</UserName>"), "is another account");
    EXPECT_REFUSED(
        document("", "<SPMDVariation>http://www.ogf.org/jsdl/2007/02/jsdl-spmd/PVM</SPMDVariation>", "SPMDApplication"),
        "only MPI's");
    EXPECT_REFUSED(document("<Resources>"), "line 2, column 29: this is not well-formed XML");
    EXPECT_EQ(
        read(document("<x:Notify/><Resources><CPUArchitecture/></Resources>")).warnings,
        (Words{"line 2, column 23: CPUArchitecture is not enforced", "line 2, column 1: Notify of urn:x is ignored"}));
}

TEST(Jsdl, StopsAtItsLimits) {
    EXPECT_REFUSED("<!DOCTYPE a [<!ENTITY b 'c'>]>" + document("", "<Argument>&b;</Argument>"),
                   "line 1, column 1: a DOCTYPE is refused");
    EXPECT_REFUSED(repeated("<a>", 100'000), "nested more than 32 deep");
    EXPECT_REFUSED("<a" + repeated(" b='>'", 1001) + "/>", "more than 1000 attributes");
    EXPECT_REFUSED(document(repeated("<d:Option name='-q'/>", 1001)), "more than 1000 Options");
    EXPECT_REFUSED(document(tag("Resources", tag("FileSystem name='F'", tag("MountPoint", repeated("a", 4000)))),
                            repeated("<Argument filesystemName='F'/>", 300)),
                   "expand to more than 1048576 bytes");
}

TEST(Jsdl, AnyTextReadsBack) {
    const Words pieces{"a", " ", "\n", "\r", "\t", "<", "&", "\"", "'", "]]>", "%20", "\u00e9", "$(b)"};
    for (unsigned seed = 0; seed < 300; ++seed) {
        std::mt19937 random(seed);
        const auto text = [&] {
            std::string made;
            for (size_t left = random() % 5; left > 0; --left) made += pieces[random() % pieces.size()];
            return made;
        };
        const Description job{
            .settings = {{"--submit-arg", text()}},
            .programs = {{.command = {"a" + text(), text(), text()}, .environment = {{"K", text()}}}},
            .files = {.output = text(), .staging = {{.file = "a" + text() + "a", .source = "/" + text()}}}};
        const Description again = read(write_jsdl(job));
        ASSERT_EQ(options_of(again), options_of(job)) << "seed " << seed;
        ASSERT_EQ(again.programs.at(0).command, job.programs.at(0).command) << "seed " << seed;
        ASSERT_EQ(again.programs.at(0).environment, job.programs.at(0).environment) << "seed " << seed;
        ASSERT_EQ(again.files, job.files) << "seed " << seed;
    }
    EXPECT_THROW(write_jsdl({.programs = {{.command = {"a", "\x01"}}}}), InputError);
}

TEST(Overrides, AFlagReplacesAllThatSaysTheSame) {
    const auto left = [](Description file, const Settings& flags, const Settings& section) {
        drop_overridden(file, flags, {{.settings = section}});
        return options_of(file);
    };
    const Description eight = read(with_cpus("<Exact>8</Exact>"));
    EXPECT_EQ(left(eight, {}, {{"-n", "4"}}), "--activation=single --keep-size :");
    EXPECT_EQ(left(eight, {{"--activation", "mpi"}}, {{"-n", "2..4"}}), ":");
    EXPECT_EQ(left(read("&(executable=a)(count=8)"), {{"--cpus", "2"}}, {}), "--activation=multi :");
    EXPECT_EQ(left(read("&(executable=a)(count=8)"), {{"--nodes", "2"}}, {}), "--activation=multi : -n=8");
    EXPECT_EQ(left(read("&(executable=a)"), {{"--nodes", "2"}}, {}), "--activation=multi :");
    EXPECT_EQ(left(read("&(executable=a)"), {{"--cpus-per-node", "4"}}, {}), "--activation=multi --nodes=1 :");
}

}  // namespace
}  // namespace ductile::jobfile
