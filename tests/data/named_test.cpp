// Sets that are known by name. Every download here goes to a server of the test's own.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <map>
#include <thread>

#include "data/folder.hpp"
#include "data/named/download.hpp"
#include "data/named/public_sets.hpp"
#include "data/samples.hpp"

namespace snapfit::test {
namespace {

std::string response(const std::string& body, const std::string& status = "200 OK") {
  return "HTTP/1.1 " + status + "\r\nConnection: close\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" +
         body;
}

/// Answers each path with a stored response, on a loopback port of its own.
class Server {
 public:
  explicit Server(std::map<std::string, std::string> responses) : responses_(std::move(responses)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    if (::bind(socket_, generic, size) != 0 || ::listen(socket_, 4) != 0 ||
        ::getsockname(socket_, generic, &size) != 0) {
      throw std::runtime_error("cannot listen on the loopback address");
    }
    url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port)) + "/";
    thread_ = std::thread([this] { serve(); });
  }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() {
    ::shutdown(socket_, SHUT_RDWR);
    thread_.join();
    ::close(socket_);
  }

  std::string url;
  std::atomic<int> requests = 0;

 private:
  void serve() {
    for (int client = 0; (client = ::accept(socket_, nullptr, nullptr)) >= 0; ::close(client)) {
      std::string request;
      for (char c = 0; !request.ends_with("\r\n\r\n") && ::read(client, &c, 1) == 1;) request += c;
      ++requests;
      const std::size_t start = request.find(' ') + 1;
      const auto found = responses_.find(request.substr(start, request.find(' ', start) - start));
      const std::string answer = found != responses_.end() ? found->second : response("", "404 Not Found");
      ::send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
    }
  }

  std::map<std::string, std::string> responses_;
  int socket_ = ::socket(AF_INET, SOCK_STREAM, 0);
  std::thread thread_;
};

class Named : public WithFolder {
 protected:
  Named() {
    ::setenv("SNAPFIT_CACHE", folder.path("cache").c_str(), 1);
    ::setenv("SNAPFIT_DATA", folder.path("own").c_str(), 1);
    ::setenv("SNAPFIT_MIRROR", ("file://" + folder.path("no-mirror")).c_str(), 1);
    ::setenv("no_proxy", "*", 1);
  }

  [[nodiscard]] PublicSet tiny_set(Strings addresses = {}) const {
    return {"snapfit-tiny",
            "snapfit-tiny",
            std::move(addresses),
            {{"train-images.gz", sha256_of(images)}, {"train-labels.gz", sha256_of(labels)}}};
  }
  [[nodiscard]] std::size_t cached_files(const std::string& set = "snapfit-tiny") const {
    return list_folder(folder.path("cache/datasets/" + set)).files.size();
  }

  const std::string images = gzipped(idx_file({2, 1, 2}, counting(4)));
  const std::string labels = gzipped(idx_file({2}, {3, 5}));
};

TEST(Sha256, GivesTheStandardsAnswer) {
  EXPECT_EQ(sha256_of("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST_F(Named, ASetIsDownloadedOnceThroughRedirects) {
  const Server server({{"/snapfit-tiny/train-images.gz", response("", "302 Found\r\nLocation: /moved")},
                       {"/moved", response(images)},
                       {"/snapfit-tiny/train-labels.gz", response(labels)}});
  ::setenv("SNAPFIT_MIRROR", server.url.c_str(), 1);
  std::string notices;
  EXPECT_EQ(labels_of(load_data(locate(tiny_set(), collect(notices))).train), (Strings{"3", "5"}));
  EXPECT_NE(notices.find("downloading " + server.url), std::string::npos);
  EXPECT_EQ(locate(tiny_set(), {}), folder.path("cache/datasets/snapfit-tiny"));
  EXPECT_EQ(server.requests, 3);
}

TEST_F(Named, TheNextAddressIsTriedAfterABadOne) {
  const Server server({{"/bad/train-images.gz", response("<html>")},
                       {"/good/train-images.gz", response(images)},
                       {"/good/train-labels.gz", response(labels)}});
  ::unsetenv("SNAPFIT_MIRROR");
  locate(tiny_set({server.url + "bad/", server.url + "good/"}), {});
  EXPECT_EQ(read_file(folder.path("cache/datasets/snapfit-tiny/train-images.gz")), images);
  EXPECT_EQ(cached_files(), 2U);
}

TEST_F(Named, AFailedDownloadIsNeverCached) {
  const std::string whole = response(images);
  const std::map<std::string, std::string> faults = {{"an HTML page", response("<html>Sign in</html>")},
                                                     {"an empty file", response("")},
                                                     {"SHA-256", response(labels)},
                                                     {"503", response("", "503 Unavailable")},
                                                     {"bytes", whole.substr(0, whole.size() - 5)}};
  for (const auto& [cause, answer] : faults) {
    const Server server({{"/snapfit-tiny/train-images.gz", answer}});
    ::setenv("SNAPFIT_MIRROR", server.url.c_str(), 1);
    EXPECT_TRUE(fails_with<FileError>([&] { return locate(tiny_set(), {}); }, {"train-images.gz", cause}));
    EXPECT_EQ(cached_files(), 0U);
  }
}

TEST_F(Named, TheRealSetsAreVerifiedToo) {
  const Server server({{"/cifar10/cifar-10-binary.tar.gz", response(read_file(stored("cifar.tar.gz")))}});
  ::setenv("SNAPFIT_MIRROR", server.url.c_str(), 1);
  EXPECT_TRUE(is_refused<FileError>("cifar10", {"cannot download cifar10", "SHA-256"}));
  EXPECT_EQ(cached_files("cifar10"), 0U);
}

TEST_F(Named, ALocalCopyNeedsNoDownload) {
  for (const std::string place : {"own/mnist/", "own/FashionMNIST/raw/"}) {
    folder.write(place + "train-images-idx3-ubyte.gz", images);
    folder.write(place + "train-labels-idx1-ubyte.gz", labels);
  }
  for (const char* name : {"mnist", "fashion-mnist"}) EXPECT_EQ(labels_of(load_data(name).train), (Strings{"3", "5"}));
}

TEST(Synthetic, RegressionIsSeededAndMostlyNonlinear) {
  const auto [train, test] = load_data("synthetic");
  ASSERT_EQ(train.array.rows, 100'000U);
  ASSERT_EQ(train.array.shape, Shape{50});
  const Values y = train.targets.at(0).numbers.to_vector();
  EXPECT_TRUE(load_data("synthetic", {.threads = 1}).train.targets[0].numbers == y);
  EXPECT_NE(test.value().targets.at(0).numbers[0], y[0]);

  // The features are independent with variance 1/3, so their covariances give the best linear fit.
  const auto* x = static_cast<const float*>(train.array.data.get());
  constexpr int kRows = 20'000;
  std::array<double, 50> covariance{};
  double mean = 0;
  double mean_square = 0;
  for (int row = 0; row < kRows; ++row) {
    mean += y[row] / kRows;
    mean_square += y[row] * y[row] / kRows;
    for (double& sum : covariance) sum += *x++ * y[row] / kRows;
  }
  double explained = 0;
  for (const double value : covariance) explained += 3 * value * value;
  EXPECT_NEAR(explained / (mean_square - mean * mean), 0.35, 0.15);
}

TEST(Synthetic, ImagesHaveTenClassesAndTheirOwnTestRows) {
  const auto [train, test] = load_data("synthetic-images");
  EXPECT_EQ(train.array.shape, (Shape{1, 28, 28}));
  EXPECT_EQ(train.targets.at(0).levels.size(), 10U);
  EXPECT_EQ(test.value().targets.at(0).levels, train.targets[0].levels);
  const auto first = [](const Dataset& data) {
    return std::string_view(static_cast<const char*>(data.array.data.get()), 784);
  };
  EXPECT_NE(first(train), first(*test));
}

}  // namespace
}  // namespace snapfit::test
