sluice_layer(message SOURCES credit.cpp messenger.cpp posted_receives.cpp rendezvous.cpp unexpected_messages.cpp
             USES wire)
