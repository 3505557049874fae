// ACE's own logging, ACE_Log_Msg, into a file stream.
#include <ace/Log_Msg.h>

#include <fstream>

#include "harness.hpp"

class Ace : public bench::Defaults {
  public:
    explicit Ace(const bench::Job &job) : file_(job.text("dir") + "/log") {
        ACE_LOG_MSG->clr_flags(ACE_Log_Msg::STDERR);
        ACE_LOG_MSG->set_flags(ACE_Log_Msg::OSTREAM);
    }

    // Each thread has an ACE_Log_Msg of its own; ACE serialises their output.
    void attach() { ACE_LOG_MSG->msg_ostream(&file_, false); }
    void append(std::string_view payload) { ACE_DEBUG((LM_INFO, "%T %C\n", payload.data())); }
    void finish() { file_.flush(); }

  private:
    std::ofstream file_;
};

int main(int argc, char **argv) { bench::drive<Ace>({argc, argv}); }
