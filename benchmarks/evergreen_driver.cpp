// Times EvergreenForest's ConvolutionTree: construction, m + 1 messages in and m + 1 out.
// Usage: driver M N LIKELIHOOD_LENGTH REPEATS IN OUT. IN holds the priors and then the likelihood
// as doubles. OUT gets the best time in seconds and then the posteriors.
#include <chrono>
#include <cstdio>

#include "Evergreen/evergreen.hpp"

using namespace evergreen;

static PMF read_pmf(FILE *file, unsigned long length) {
  Tensor<double> table({length});
  if (fread(&table[0ul], sizeof(double), length, file) != length) exit(1);
  return PMF({0L}, table);
}

int main(int, char **argv) {
  const unsigned long m = atol(argv[1]), n = atol(argv[2]);
  FILE *in = fopen(argv[5], "rb");
  std::vector<PMF> inputs, outputs(m + 1);
  for (unsigned long i = 0; i <= m; ++i) inputs.push_back(read_pmf(in, i < m ? n : atol(argv[3])));

  double best = 1e300;
  for (int repeat = atoi(argv[4]); repeat > 0; --repeat) {
    const auto started = std::chrono::steady_clock::now();
    ConvolutionTree tree(m, 1, 1.0);
    for (unsigned long i = 0; i <= m; ++i) tree.receive_message_in(i, inputs[i]);
    for (unsigned long i = 0; i <= m; ++i) outputs[i] = tree.get_message_out(i);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - started;
    best = std::min(best, taken.count());
  }

  FILE *out = fopen(argv[6], "wb");
  fwrite(&best, sizeof(double), 1, out);
  for (unsigned long i = 0; i < m; ++i) {
    std::vector<double> posterior(n, 0.0);
    for (long x = outputs[i].first_support()[0]; x <= outputs[i].last_support()[0]; ++x)
      posterior[x] = outputs[i].table()[x - outputs[i].first_support()[0]] *
                     inputs[i].table()[x - inputs[i].first_support()[0]];
    fwrite(posterior.data(), sizeof(double), n, out);
  }
  return fclose(out);
}
